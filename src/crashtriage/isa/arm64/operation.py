"""What an AArch64 instruction does."""

import re

from crashtriage.isa.arm64.assignments import assignments
from crashtriage.isa.arm_syntax import FLAG_SETTERS, number, parse_operands
from crashtriage.isa.assignments import Assignment
from crashtriage.isa.operands import Address, Operand, Register, RegisterList
from crashtriage.isa.operation import STRAIGHT, Flow, Move, Operation
from crashtriage.model import Access
from crashtriage.model.instructions import SystemRegister

_register = re.compile(r"[xw](?P<general>\d\d?)|[xw]zr|w?sp|[bhsdqvzp]\d\d?(?:[./].*)?")
_INDEX = r"(?P<register>[xw]\d\d?)(?:, (?P<extend>\w+)(?: #(?P<shift>\d))?)?"
_ID_REGISTER = r"(?i)mrs \w+, (?:id_\w+|midr_el1|mpidr_el1|revidr_el1|mvfr\d_el1|s3_0_c0_c[0-7]_\d)\b"
_TIMER_REGISTER = r"(?i)cnt(?:frq|vct)|c14"
_OTHER_NAMES = {"x29": "fp", "x30": "lr"}
_REGISTER_BYTES = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}
_ATOMIC = ("cas", "swp", "ldadd", "ldclr", "ldeor", "ldset", "ldsm", "ldum")
_EXCLUSIVE_OR_ORDERED = r"ld(?:a?x|ar|ap)|st(?:l?x|lr|lu)"
# The first letters of the mnemonics that change the flow.
_BRANCH_INITIALS = ("b", "c", "t", "r", "u", "h")
# clang's traps are `brk #0x55NN`.
_UBSAN_TRAP = 0x55


class Arm64Operation(Operation):
    __slots__ = ()

    bits = 64
    result_register = "x0"
    callee_saved = frozenset(f"x{index}" for index in range(19, 30))

    def _parse_operands(self) -> tuple[Operand, ...]:
        return parse_operands(self.text, _parse_register, _parse_address)

    def flow(self) -> Flow:
        mnemonic = self.mnemonic
        if not mnemonic.startswith(_BRANCH_INITIALS):
            return STRAIGHT
        if mnemonic == "bl" or mnemonic.startswith("blr"):
            return Flow(is_call=True, target=self.last_immediate())
        if mnemonic.startswith(("b.", "bc.")) or mnemonic in ("b", "cbz", "cbnz", "tbz", "tbnz"):
            return Flow(falls_through=mnemonic != "b", is_jump=True, target=self.last_immediate())
        if mnemonic in ("br", "braa", "brab", "braaz", "brabz"):
            return Flow(falls_through=False, is_jump=True)
        if mnemonic.startswith("ret") or mnemonic in ("brk", "udf", "hlt"):
            return Flow(falls_through=False, is_return=mnemonic.startswith("ret"))
        return STRAIGHT

    def move(self) -> Move:
        mnemonic, operands = self.mnemonic, self.operands
        if mnemonic in ("str", "stur") and operands:
            return Move(operands[1:2], operands[0])
        if mnemonic.startswith(("st", "cm", "tst", "ccm", "prf")):
            return Move()
        if mnemonic == "ldp":
            return Move(operands[:2])
        is_copy = mnemonic in ("mov", "ldr", "ldur") and len(operands) > 1
        return Move(operands[:1], operands[1] if is_copy else None)

    def assignments(self) -> list[Assignment]:
        return assignments(self)

    def accesses(self, registers: dict[str, int]) -> list[Access]:
        mnemonic, place = self.mnemonic, self.memory_operand()
        # SVE can also take the base from a vector.
        if not place or not place.base or not mnemonic.startswith(("ld", "st", "cas", "swp")):
            return []
        is_write = mnemonic.startswith(("st", *_ATOMIC))
        size = _size(mnemonic, self.operands[: self.operands.index(place)])
        access = self._access("write" if is_write else "read", size, place, registers)
        if mnemonic.startswith(_ATOMIC) or re.match(_EXCLUSIVE_OR_ORDERED, mnemonic):
            access.alignment = size
        return [access]

    def sets_flags(self) -> bool:
        return self.mnemonic.startswith(FLAG_SETTERS)

    def copies_flags(self) -> bool:
        return self.mnemonic.startswith(("cset", "csel"))

    def pc_relative_address(self) -> int | None:
        return self.last_immediate() if self.mnemonic == "adr" else None

    def system_register(self) -> SystemRegister | None:
        if re.match(_ID_REGISTER, self.text):
            return "id"
        return "timer" if re.search(_TIMER_REGISTER, self.text) else None

    def ubsan_check(self) -> int | None:
        marker, check = divmod(self.last_immediate() or 0, 256)
        return check if self.mnemonic == "brk" and marker == _UBSAN_TRAP else None

    def _value_of(self, register: Register, registers: dict[str, int]) -> int | None:
        name = register.full_name
        return registers.get(name, registers.get(_OTHER_NAMES.get(name, name)))


def _parse_register(name: str) -> Register | None:
    found = _register.fullmatch(name)
    return Register(name, f"x{found['general']}" if found["general"] else name) if found else None


def _parse_address(inside: str) -> Address:
    """`x0`, `x0, #8` or `x0, w1, sxtw #2`."""
    base_name, _, rest = inside.partition(", ")
    base = _parse_register(base_name) if base_name.startswith(("x", "sp")) else None
    index = re.fullmatch(_INDEX, rest) if rest.startswith(("x", "w")) else None
    if not index:
        return Address(base, number(rest or "0"))
    place = Address(base, 0, _parse_register(index["register"]), 1 << int(index["shift"] or 0))
    if index["register"].startswith("w"):
        return place._replace(index_half="unsigned" if index["extend"] == "uxtw" else "signed")
    return place


def _size(mnemonic: str, transferred: tuple[Operand, ...]) -> int | None:
    """How many bytes a load or a store of these registers moves."""
    if transferred and isinstance(transferred[0], RegisterList):
        return _list_size(mnemonic, transferred[0])
    last = transferred[-1] if transferred else None
    if mnemonic.endswith("sw"):
        size: int | None = 4
    elif mnemonic.endswith(("b", "h")):
        size = _REGISTER_BYTES[mnemonic[-1]]
    else:
        size = _REGISTER_BYTES.get(last.name[0]) if isinstance(last, Register) else None
    is_pair = re.fullmatch(r"(?:ld|st)\w{0,2}p(?:sw)?|casp\w*", mnemonic) is not None and mnemonic != "ldap"
    return size * 2 if size and is_pair else size


def _list_size(mnemonic: str, vectors: RegisterList) -> int | None:
    """None for SVE's, whose length depends on the CPU."""
    first = vectors.registers[0].name if vectors.registers else ""
    shape = re.fullmatch(r"v\d+\.(?P<lanes>\d{0,2})(?P<lane>[bhsd])", first)
    if not shape:
        return None
    # ld1r and its kin load one element, and copy it to every lane.
    lanes = 1 if mnemonic.endswith("r") else int(shape["lanes"] or 1)
    return len(vectors.registers) * lanes * _REGISTER_BYTES[shape["lane"]]
