"""What an x86 instruction assigns."""

import re

from crashtriage.isa.assignments import Assignment, Cell, Sum, address_sum, just, sum_of, unknown
from crashtriage.isa.operands import Address, Immediate, Operand, Register
from crashtriage.isa.operation import Operation
from crashtriage.isa.x86 import syntax

_writes_nothing = re.compile(r"cmp|test|bt|nop|prefetch\w*|endbr\d+|cdqe|cwde|v?u?comis[sd]|v?ptest")
_COPIES = ("mov", "movabs", "movsxd", "movsx", "movzx")
_STRING_REGISTERS = ("rax", "rcx", "rsi", "rdi")
_string_operation = re.compile(r"(?:movs|stos|lods|scas|cmps)[bwdq]")
# Registers that an instruction writes without naming them.
_IMPLIED = {
    "cqo": ("rdx",), "cdq": ("rdx",), "cwd": ("rdx",), "cpuid": ("rax", "rbx", "rcx", "rdx"), "xgetbv": ("rax", "rdx"),
    "rdtsc": ("rax", "rdx"), "rdtscp": ("rax", "rcx", "rdx"), "syscall": ("rax", "rcx", "r11"), "cmpxchg": ("rax",),
    "cmpxchg8b": ("rax", "rdx"), "cmpxchg16b": ("rax", "rdx"), "lahf": ("rax",),
}  # fmt: skip


def assignments(operation: Operation) -> list[Assignment]:
    mnemonic = operation.mnemonic
    if _writes_nothing.fullmatch(mnemonic):
        return []
    operands = operation.operands
    if mnemonic in ("push", "pop", "leave"):
        return _on_stack(operation)
    if _string_operation.fullmatch(mnemonic) and "xmm" not in operation.text:
        return [Assignment(name) for name in _STRING_REGISTERS]
    if mnemonic in ("mul", "imul", "div", "idiv") and len(operands) == 1:
        return [Assignment("rax"), Assignment("rdx")]
    found = [Assignment(name) for name in _IMPLIED.get(mnemonic, ())]
    if mnemonic in ("xchg", "xadd", "mulx"):
        found += unknown(*operands[1:2])
    target = operands[0] if operands else None
    if isinstance(target, Address):
        found.append(Assignment(_cell(operation, target), sum_of(operands[-1]) if mnemonic == "mov" else None))
    elif isinstance(target, Register):
        # A write to al or ax leaves the rest of the register as it was.
        is_whole = syntax.width_of(target) in (4, 8)
        found.append(Assignment(target.full_name, _result(operation, target) if is_whole else None))
    return found


def address_of(operation: Operation, place: Address) -> Sum | None:
    if place.base and place.base.full_name == "rip":
        return Sum((), operation.address + operation.size + (place.displacement or 0), is_address=True)
    return address_sum(place)


def _cell(operation: Operation, place: Address) -> Cell:
    return Cell(address_of(operation, place), place.size)


def _value(operation: Operation, operand: Operand) -> Sum | Cell | None:
    if isinstance(operand, Address):
        return _cell(operation, operand)
    return None if isinstance(operand, Register) and operand.name in ("ah", "bh", "ch", "dh") else sum_of(operand)


def _result(operation: Operation, target: Register) -> Sum | Cell | None:
    mnemonic, old = operation.mnemonic, just(target.full_name)
    match mnemonic, operation.operands[1:]:
        case _, (source,) if mnemonic in _COPIES:
            return _value(operation, source)
        case "lea", (Address() as place,):
            return address_of(operation, place)
        case "add", (Address() as place,):
            return old._replace(loaded=(_cell(operation, place), 1))
        case "add" | "sub", (source,) if value := sum_of(source):
            return old.plus(value if mnemonic == "add" else value.times(-1))
        case "inc" | "dec", ():
            return old.plus(Sum((), 1 if mnemonic == "inc" else -1))
        case "shl" | "sal", (Immediate(bits),):
            return old.times(1 << bits % 64)
        case "imul", (Register() as source, Immediate(factor)):
            return just(source.full_name).times(factor)
        case "imul", (Address() as place, Immediate(factor)):
            return Sum(loaded=(_cell(operation, place), factor))
        case "xor", (source,) if source == target:
            return Sum()
    return None


def _on_stack(operation: Operation) -> list[Assignment]:
    word, operands = operation.bits // 8, operation.operands
    if operation.mnemonic == "leave":
        return [Assignment("rsp", just("rbp", word)), Assignment("rbp", Cell(just("rbp"), word))]
    if operation.mnemonic == "push":
        pushed = _value(operation, operands[0]) if operands else None
        return [Assignment(Cell(just("rsp", -word), word), pushed), Assignment("rsp", just("rsp", -word))]
    popped = [Assignment(each.full_name, Cell(just("rsp"), word)) for each in operands if isinstance(each, Register)]
    return [*popped, Assignment("rsp", just("rsp", word))]
