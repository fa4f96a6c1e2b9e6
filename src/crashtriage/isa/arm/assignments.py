"""What a 32-bit ARM instruction assigns. That it may run only on a condition is not told here."""

import re

from crashtriage.integers import align_down
from crashtriage.isa.arm_syntax import CONDITION, arithmetic, multiplied, shifted, transfers, written_back
from crashtriage.isa.assignments import Assignment, Cell, Sum, address_sum, just, unknown
from crashtriage.isa.operands import Address, Immediate, Operand, Register, RegisterList, registers_in
from crashtriage.isa.operation import Operation

_followed = re.compile(rf"(?P<name>mov[wt]?|addw?|subw?|rsb|lsl|adr|mul|mla|[su]xt[bh])s?{CONDITION}(?:\.[wn])?")
_plain_transfer = re.compile(rf"(?:ldr|lda|ldrex|str|stl)(?:s?[bh]|d)?{CONDITION}(?:\.[wn])?")
_COMPARISONS = ("cmp", "cmn", "tst", "teq", "it", "pld", "pli", "mcr", "msr", "vmsr")
_TWO_RESULTS = ("umull", "smull", "umlal", "smlal", "umaal", "vmov")
_WORD = 4


def assignments(operation: Operation, pc: int) -> list[Assignment]:
    """`pc` is what that register reads as during the instruction."""
    mnemonic, operands = operation.mnemonic, operation.operands
    if mnemonic.startswith(("svc", "mrc")):
        return unknown(*operands) or [Assignment("r0")]
    if not operands or mnemonic.startswith(_COMPARISONS):
        return []
    if place := operation.memory_operand():
        return _transfers(operation, place, align_down(pc, _WORD)) + written_back(operands)
    if isinstance(operands[-1], RegisterList):
        return _multiple_transfers(operation, operands[-1])
    followed, target = _followed.fullmatch(mnemonic), operands[0]
    if not followed or not isinstance(target, Register):
        is_double = mnemonic.startswith(_TWO_RESULTS) and len(operands) > 2
        return unknown(*operands[: 2 if is_double else 1])
    return [Assignment(target.full_name, _from_pc(_result(followed["name"], operands, pc), pc))]


def _result(name: str, operands: tuple[Operand, ...], pc: int) -> Sum | None:
    # Thumb leaves out the first input where it is the target.
    inputs = operands if len(operands) == 2 else operands[1:]
    match name, operands[-1]:
        case "adr", Immediate(distance):
            return Sum((), align_down(pc, _WORD) + distance, is_address=True)
        case "movt", Immediate(upper_half):
            return arithmetic("add", (operands[0], Immediate(upper_half << 16)))
        case "mul" | "mla", _:
            return multiplied(inputs)
    return arithmetic(name[:3], inputs) if name[:3] in ("add", "sub", "rsb", "lsl") else shifted(operands[1:])


def _from_pc(value: Sum | None, pc: int) -> Sum | None:
    if not value or ("pc", 1) not in value.terms:
        return value
    return Sum(tuple(term for term in value.terms if term != ("pc", 1)), value.constant + pc, is_address=True)


def _transfers(operation: Operation, place: Address, pc: int) -> list[Assignment]:
    registers = registers_in(operation.operands[: operation.operands.index(place)])
    accesses = operation.accesses({})
    if not accesses:
        return unknown(*registers[:1])
    is_load, cell = accesses[0].kind == "read", Cell(_from_pc(address_sum(place), pc), accesses[0].size)
    if registers and _plain_transfer.fullmatch(operation.mnemonic):
        return transfers(is_load, registers, cell._replace(size=_WORD) if len(registers) > 1 else cell)
    if is_load:
        return [Assignment(register.full_name, cell if len(registers) == 1 else None) for register in registers]
    # An exclusive store writes its status to its first register.
    return [Assignment(cell), *unknown(*registers[:1])]


def _multiple_transfers(operation: Operation, listed: RegisterList) -> list[Assignment]:
    """push, pop, ldm and stm."""
    accesses = operation.accesses({})
    if not accesses:
        return unknown(*listed.registers)
    first = operation.operands[0]
    base, size, offset = first.full_name if isinstance(first, Register) else "sp", accesses[0].size, accesses[0].offset
    each = (size or 0) // len(listed.registers)
    found = transfers(accesses[0].kind == "read", listed.registers, Cell(just(base, offset or 0), each))
    if "!" in operation.text or first is listed:
        found.append(Assignment(base, just(base, (size or 0) * (-1 if (offset or 0) < 0 else 1))))
    return found
