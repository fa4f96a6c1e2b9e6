"""What an instruction reads and writes, in the form in which an answer is followed through it."""

import re
from functools import lru_cache
from typing import NamedTuple

from crashtriage.isa.assignments import Assignment, Cell, Sum, address_sum
from crashtriage.isa.operands import Register, registers_in
from crashtriage.isa.operation import Operation
from crashtriage.isa.x86.operation import X86_64Operation

# Stands among the registers for the condition flags.
CONDITION = "flags"

# Other instructions with two operands also read the register that they write.
_ONLY_WRITE = ("mov", "lea", "set", "pop", "cvt", "ld", "adr", "cset", "mrs")
_READ_CONDITION = ("cs", "cinc", "cinv", "cneg", "ccm", "adc", "sbc", "sbb")
# Compilers put these between a test and its branch.
_keeps_condition_on_x86 = re.compile(
    r"v(?!u?comi|p?test)|p(?!test|opcnt|cmp.str)|\w+[ps][sd]$(?<!comis.)|cvt|nop|not|xchg|bswap|c[dqw]"
)


class Effect(NamedTuple):
    # The stores first, since their addresses are read before the instruction changes a base.
    assignments: list[Assignment]
    # Where a result is none that `assignments` spells out: the registers and the memory that it may depend on.
    inputs: frozenset[str]
    input_cell: Cell | None
    sets_condition: bool
    # It picks one of two values by the condition.
    selects: bool
    # It turns on some constant bits.
    sets_bits: bool
    # It asks the CPU what it has.
    is_query: bool


def effect_of(operation: Operation) -> Effect:
    """Of any instruction but a call or a jump."""
    return _effect(operation) if operation.may_depend_on_address() else _anywhere(type(operation), operation.text)


@lru_cache(maxsize=1 << 15)
def _anywhere(kind: type[Operation], text: str) -> Effect:
    return _effect(kind(text))


def _effect(operation: Operation) -> Effect:
    mnemonic, operands = operation.mnemonic, operation.operands
    is_x86 = isinstance(operation, X86_64Operation)
    assignments = sorted(operation.assignments(), key=lambda each: isinstance(each.target, str))
    sets_condition = operation.sets_flags() and not (is_x86 and _keeps_condition_on_x86.match(mnemonic))
    is_query = mnemonic in ("cpuid", "xgetbv") or (mnemonic == "mrs" and operation.system_register() == "id")
    if not sets_condition and all(each.source is not None for each in assignments):
        return Effect(assignments, frozenset(), None, False, False, False, is_query)
    if len(operands) == 2 and operands[0] == operands[1] and mnemonic.endswith("xor"):
        operands = ()
    elif assignments and operands and isinstance(operands[0], Register):
        operands = (
            operands[1:]
            if (len(operands) > 2 and not mnemonic.startswith("sh")) or mnemonic.startswith(_ONLY_WRITE)
            else operands
        )
    inputs = {register.full_name for register in registers_in(operands)}
    inputs |= {CONDITION} if operation.copies_flags() or mnemonic.startswith(_READ_CONDITION) else set()
    selects = mnemonic.startswith(("cmov", "csel", "csinc"))
    sets_bits = mnemonic.startswith(("or", "bts")) and operation.last_immediate() is not None
    cell = None
    if place := operation.memory_operand():
        address = operation.pc_relative_address()
        cell = Cell(address_sum(place) if address is None else Sum((), address), place.size)
    return Effect(assignments, frozenset(inputs), cell, sets_condition, selects, sets_bits, is_query)
