"""What an AArch64 instruction assigns."""

import re

from crashtriage.isa.arm_syntax import arithmetic, multiplied, shifted, transfers, written_back
from crashtriage.isa.assignments import Assignment, Cell, Sum, address_sum, sum_of, unknown
from crashtriage.isa.operands import Address, Immediate, Operand, Register, registers_in
from crashtriage.isa.operation import Operation

_plain_transfer = re.compile(r"(?P<direction>ld|st)(?:r|ur|p|np|ar|apr|apur|a?xr|lr|lur)(?:s?[bh]|sw)?")
_COMPARISONS = ("cmp", "cmn", "tst", "ccmp", "ccmn", "fcmp", "fccmp", "prf", "msr")
_COPIES = ("mov", "sxtw", "sxth", "sxtb", "uxth", "uxtb")
_ARITHMETIC = ("add", "adds", "sub", "subs", "lsl")
_PRODUCTS = ("mul", "smull", "umull", "madd", "smaddl", "umaddl")


def assignments(operation: Operation) -> list[Assignment]:
    mnemonic, operands = operation.mnemonic, operation.operands
    if mnemonic == "svc":
        return [Assignment("x0")]
    if not operands or mnemonic.startswith(_COMPARISONS):
        return []
    if place := operation.memory_operand():
        return _transfers(operation, place) + written_back(operands)
    target = operands[0]
    return [Assignment(target.full_name, _result(mnemonic, operands))] if isinstance(target, Register) else []


def _result(mnemonic: str, operands: tuple[Operand, ...]) -> Sum | None:
    inputs = operands[1:]
    if mnemonic in _COPIES:
        return shifted(inputs)
    if mnemonic in _ARITHMETIC:
        return arithmetic(mnemonic[:3], inputs)
    if mnemonic in _PRODUCTS:
        return multiplied(inputs)
    if mnemonic == "movk":
        # It completes a constant whose other half `mov` has set, so the bits that it replaces are zero.
        return arithmetic("add", operands)
    match mnemonic, inputs:
        case "adr" | "adrp", (Immediate(address),):
            return Sum((), address, is_address=True)
        case "sbfiz" | "ubfiz", (source, shift, Immediate(32)):
            return arithmetic("lsl", (source, shift))
        case "and", (source, Immediate(0xFFFF_FFFF)):
            return sum_of(source)
    return None


def _transfers(operation: Operation, place: Address) -> list[Assignment]:
    mnemonic = operation.mnemonic
    registers = registers_in(operation.operands[: operation.operands.index(place)])
    accesses = operation.accesses({})
    if not accesses:
        return []
    cell = Cell(address_sum(place), accesses[0].size)
    if registers and (plain := _plain_transfer.fullmatch(mnemonic)):
        each = cell._replace(size=cell.size and cell.size // len(registers))
        return transfers(plain["direction"] == "ld", registers, each)
    if accesses[0].kind == "read":
        return unknown(*registers)
    # An exclusive store writes its status, and `cas` the old value, to the first register. Other atomics use the last.
    overwritten = registers[:1] if mnemonic.startswith(("stx", "stlx", "cas")) else registers[1:]
    return [Assignment(cell), *unknown(*overwritten)]
