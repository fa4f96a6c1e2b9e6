"""What a 32-bit ARM instruction does."""

import re
from typing import ClassVar

from crashtriage.isa.arm.assignments import assignments
from crashtriage.isa.arm_syntax import CONDITION, FLAG_SETTERS, number, parse_operands
from crashtriage.isa.assignments import Assignment, Cell, Sum
from crashtriage.isa.operands import Address, Operand, Register, RegisterList, registers_in
from crashtriage.isa.operation import STRAIGHT, Flow, Move, Operation
from crashtriage.model import Access, AccessKind
from crashtriage.model.instructions import SystemRegister

TRAPS = ("udf", "bkpt", "trap", "hlt")

_FULL_NAMES = {"sb": "r9", "sl": "r10", "fp": "r11", "ip": "r12", "r13": "sp", "r14": "lr", "r15": "pc"}
_register = re.compile(r"r\d\d?|sb|sl|fp|ip|sp|lr|pc|[sdq]\d\d?(?:\[\d?\])?")
_PC, _LR, _SP = (Register(name, name) for name in ("pc", "lr", "sp"))
_INDEX = r"(?P<minus>-?)(?P<register>\w+)(?:, lsl #(?P<shift>\d\d?))?"

# Each of these is a whole mnemonic.
_branch = re.compile(rf"(?P<kind>b|bl|blx|bx|cbn?z|tb[bh]){CONDITION}(?:\.[wn])?")
_may_write_pc = re.compile(rf"(?P<kind>pop|ldm|ldr|mov|add)\w*?{CONDITION}(?:\.w)?")
_SINGLE_TRANSFER = rf"""(?x)
    (?P<vector>v?) (?P<direction>ld|st)
    (?P<kind> r | rex | a | aex | l | lex )     # plain, exclusive, acquire, release
    (?P<width> s?[bh] | d )?
    {CONDITION} (?:\.\w+)?
"""
_STRUCTURE_TRANSFER = rf"v(?P<direction>ld|st)[1-4]{CONDITION}(?:\.[a-z]?(?P<bits>\d\d?))?"
_MULTIPLE_TRANSFER = rf"v?(?P<kind>ldm|stm|push|pop)(?P<order>ia|db|ib|da)?{CONDITION}(?:\.w)?"


class ArmOperation(Operation):
    __slots__ = ()

    bits = 32
    result_register = "r0"
    callee_saved = frozenset(f"r{index}" for index in range(4, 12))
    is_thumb: ClassVar[bool] = False

    def _parse_operands(self) -> tuple[Operand, ...]:
        return parse_operands(self.text, _parse_register, _parse_address)

    def flow(self) -> Flow:
        if branch := _branch.fullmatch(self.mnemonic):
            return self._branch_flow(branch["kind"], bool(branch["condition"]))
        # The test on the text spares nearly every load and move its parsing.
        writer = _may_write_pc.fullmatch(self.mnemonic) if "pc" in self.text else None
        if writer and self._writes_pc():
            is_from_stack = writer["kind"] in ("pop", "ldm") or self._loads_top_of_stack()
            is_return = is_from_stack or self.operands[-1] == _LR
            return Flow(falls_through=bool(writer["condition"]), is_jump=not is_return, is_return=is_return)
        return Flow(falls_through=False) if self.mnemonic.startswith(TRAPS) else STRAIGHT

    def _branch_flow(self, kind: str, has_condition: bool) -> Flow:
        target = self.last_immediate()
        # The low bit of a target says that it is Thumb code, as it does in a function pointer. blx changes the mode.
        if target is not None and self.is_thumb != (kind == "blx"):
            target |= 1
        if kind in ("bl", "blx"):
            return Flow(is_call=True, target=target)
        is_return = self.operands[-1:] == (_LR,)
        falls_through = has_condition or kind.startswith("cb")
        return Flow(falls_through, is_jump=not is_return, is_return=is_return, target=target)

    def _writes_pc(self) -> bool:
        if not self.operands:
            return False
        last = self.operands[-1]
        return _PC in last.registers if isinstance(last, RegisterList) else self.operands[0] == _PC

    def _loads_top_of_stack(self) -> bool:
        place = self.memory_operand()
        return place is not None and place._replace(writes_back=False) == Address(_SP)

    def move(self) -> Move:
        mnemonic, operands = self.mnemonic.removesuffix(".w"), self.operands
        if mnemonic == "str" and operands:
            return Move(operands[1:2], operands[0])
        if mnemonic.startswith(("st", "vst", "cm", "tst", "teq", "push")):
            return Move()
        if mnemonic.startswith(("ldrd", "ldm", "pop")):
            # The base counts too, since it may be written back.
            return Move(tuple(named for named in registers_in(operands) if named.full_name.startswith("r")))
        is_copy = mnemonic in ("mov", "movs", "ldr") and len(operands) > 1
        return Move(operands[:1], operands[1] if is_copy else None)

    @property
    def pc(self) -> int:
        """What that register reads as during the instruction."""
        return self.address + (4 if self.is_thumb else 8)

    def assignments(self) -> list[Assignment]:
        return assignments(self, self.pc)

    def destination(self) -> Sum | Cell | None:
        return super().destination() if self.mnemonic.startswith("b") else None

    def accesses(self, registers: dict[str, int]) -> list[Access]:
        place = self.memory_operand()
        listed = next((operand.registers for operand in self.operands if isinstance(operand, RegisterList)), ())
        if place and (single := re.fullmatch(_SINGLE_TRANSFER, self.mnemonic)):
            return [self._single_access(single, place, registers)]
        if place and (structure := re.fullmatch(_STRUCTURE_TRANSFER, self.mnemonic)):
            return [self._structure_access(structure, listed, place, registers)]
        if listed and (multiple := re.fullmatch(_MULTIPLE_TRANSFER, self.mnemonic)):
            return [self._multiple_access(multiple, listed, registers)]
        return []

    def _single_access(self, mnemonic: re.Match[str], place: Address, registers: dict[str, int]) -> Access:
        first = self.operands[0]
        is_double = mnemonic["vector"] and isinstance(first, Register) and first.name.startswith("d")
        width = (mnemonic["width"] or "").removeprefix("s")
        size = {"b": 1, "h": 2, "d": 8}.get(width, 8 if is_double else 4)
        access = self._access("write" if mnemonic["direction"] == "st" else "read", size, place, registers)
        if mnemonic["kind"] != "r":
            access.alignment = size
        elif mnemonic["vector"] or width == "d":
            access.alignment = 4
        return access

    def _structure_access(
        self, mnemonic: re.Match[str], listed: tuple[Register, ...], place: Address, registers: dict[str, int]
    ) -> Access:
        # `d0[1]` and `d0[]` move one element, and `d0` all eight bytes.
        is_one_element = bool(listed) and "[" in listed[0].name
        each = int(mnemonic["bits"] or 0) // 8 if is_one_element else 8
        kind: AccessKind = "write" if mnemonic["direction"] == "st" else "read"
        access = self._access(kind, each * len(listed) or None, place, registers)
        access.alignment = place.alignment
        return access

    def _multiple_access(
        self, mnemonic: re.Match[str], listed: tuple[Register, ...], registers: dict[str, int]
    ) -> Access:
        size = len(listed) * (8 if listed[0].name.startswith("d") else 4)
        # Increment or decrement, after or before.
        order = "db" if mnemonic["kind"] == "push" else mnemonic["order"]
        offset = {"db": -size, "ib": 4, "da": 4 - size}.get(order, 0)
        base = self.operands[0] if isinstance(self.operands[0], Register) else _SP
        is_write = mnemonic["kind"] in ("stm", "push")
        access = self._access("write" if is_write else "read", size, Address(base, offset), registers)
        access.alignment = 4
        return access

    def sets_flags(self) -> bool:
        return self.mnemonic.startswith(FLAG_SETTERS)

    def system_register(self) -> SystemRegister | None:
        # The generic timer is register 14 of the system coprocessor.
        return "timer" if "c14" in self.text.lower() else None

    def _value_of(self, register: Register, registers: dict[str, int]) -> int | None:
        values = (value for name, value in registers.items() if _FULL_NAMES.get(name, name) == register.full_name)
        return next(values, None)


class ThumbOperation(ArmOperation):
    __slots__ = ()

    is_thumb = True


def _parse_register(name: str) -> Register | None:
    return Register(name, _FULL_NAMES.get(name, name)) if _register.fullmatch(name) else None


def _parse_address(inside: str) -> Address:
    """`r0`, `r0, #8`, `r0, -r1, lsl #2`, or `r0:128` with an alignment in bits."""
    first, _, rest = inside.partition(", ")
    base_name, _, alignment_bits = first.partition(":")
    base = _parse_register(base_name.strip())
    if bits := number(alignment_bits):
        return Address(base, alignment=bits // 8)
    index = re.fullmatch(_INDEX, rest)
    if index and (index_register := _parse_register(index["register"])):
        scale = 1 << int(index["shift"] or 0)
        return Address(base, 0, index_register, -scale if index["minus"] else scale)
    return Address(base, number(rest or "0"))
