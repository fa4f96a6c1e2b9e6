"""Reads an x86 instruction's text, in Intel's syntax or AT&T's."""

import re
from functools import lru_cache

from crashtriage.isa.operands import Address, Immediate, Operand, Other, Register

_prefixes = re.compile(r"(?:(?:lock|rep[nez]{0,2}|bnd|notrack|data16|addr32|[c-gs]s|\{e?vex\}) ){0,8}")
_comment = re.compile(r"[#;<]")
# Up to a comma that is in no brackets.
_operand = re.compile(r"(?:[^,(\[{]|\([^)]*+\)?|\[[^\]]*+\]?|\{[^}]*+\}?){1,200}")
_NUMBER = r"0x[0-9a-f]{1,16}|\d{1,20}"
_immediate = re.compile(rf"\$?(?P<sign>-?)(?P<digits>{_NUMBER})")
_INTEL_TERM = r"(?P<sign>[+-]?)(?P<term>\w+)(?:\*(?P<scale>\d))?"
_ATT_ADDRESS = rf"""(?x)
    (?:\ws:)? (?P<sign>-?) (?P<displacement>{_NUMBER})?
    \( (?P<base>[er]\w+)? (?: ,[ ]? (?P<index>\w+) (?: ,[ ]? (?P<scale>\d) )? )? \)
"""
_SIZE_WORDS = {
    "byte": 1, "word": 2, "dword": 4, "qword": 8, "tbyte": 10, "xword": 10, "xmmword": 16, "ymmword": 32, "zmmword": 64,
}  # fmt: skip
# A vector, tile, mask or MMX register, which may be followed by a mask in braces.
_special_register = re.compile(r"[xyzt]?mm\d|k\d")


def _general_registers() -> dict[str, tuple[str, int]]:
    """By each name, the full register and the width in bytes."""
    families: list[tuple[str, ...]] = [("rip", "eip")]
    families += [(f"r{letter}x", f"e{letter}x", f"{letter}x", f"{letter}l", f"{letter}h") for letter in "abcd"]
    families += [(f"r{name}", f"e{name}", name, f"{name}l") for name in ("si", "di", "sp", "bp")]
    families += [(f"r{index}", f"r{index}d", f"r{index}w", f"r{index}b") for index in range(8, 32)]
    widths = (8, 4, 2, 1, 1)
    return {name: (names[0], width) for names in families for name, width in zip(names, widths, strict=False)}


_GENERAL_REGISTERS = _general_registers()


@lru_cache(maxsize=4096)
def split(text: str) -> tuple[str, str]:
    """The mnemonic and the text of the operands, in lower case, without prefixes or a comment."""
    text = _comment.split(text.lower(), maxsplit=1)[0].strip()
    prefixes = _prefixes.match(text)
    mnemonic, _, operands = text[prefixes.end() if prefixes else 0 :].partition(" ")
    return mnemonic, operands


def is_att(operands: str) -> bool:
    return "%" in operands or "$" in operands


def parse_operands(text: str) -> tuple[Operand, ...]:
    """In Intel's order, the destination first."""
    pieces = [piece.strip().replace("%", "").lstrip("*") for piece in _operand.findall(text)]
    return tuple(map(_parse_operand, reversed(pieces) if is_att(text) else pieces))


def width_of(register: Register) -> int | None:
    """In bytes. None for a mask, a tile or an MMX register."""
    if register.name in _GENERAL_REGISTERS:
        return _GENERAL_REGISTERS[register.name][1]
    return {"xmm": 16, "ymm": 32, "zmm": 64}.get(register.name[:3])


def operand_class(operand: Operand) -> str:
    """As in the table: xmm, ymm, zmm, tile, mask, MMX (q), memory, general register, or immediate."""
    if isinstance(operand, Register):
        if operand.name in _GENERAL_REGISTERS:
            return "r"
        return "q" if operand.name.startswith("mm") else operand.name[0]
    # An absolute address in a segment, such as `fs:0x28`, has no brackets.
    is_memory = isinstance(operand, Address) or (isinstance(operand, Other) and ":" in operand.text)
    return "m" if is_memory else "i"


@lru_cache(maxsize=4096)
def _parse_operand(text: str) -> Operand:
    if text in _GENERAL_REGISTERS or _special_register.match(text):
        return _register(text)
    if "[" in text:
        return _intel_address(text)
    if found := _immediate.fullmatch(text):
        return Immediate(_integer(found["sign"], found["digits"]))
    if found := re.match(_ATT_ADDRESS, text):
        base, index = (_register(name) if name else None for name in found.group("base", "index"))
        displacement = _integer(found["sign"], found["displacement"] or "0")
        return Address(base, displacement, index, int(found["scale"] or 1), has_segment=_has_segment(text))
    return Other(text)


def _intel_address(text: str) -> Address:
    """`dword ptr [rax + rcx*4 + 0x10]`."""
    base, index, scale, displacement = None, None, 1, 0
    inside = text.partition("[")[2].partition("]")[0].replace(" ", "")
    for found in re.finditer(_INTEL_TERM, inside):
        if _immediate.fullmatch(found["term"]):
            displacement += _integer(found["sign"], found["term"])
        elif found["scale"] or base:
            index, scale = _register(found["term"]), int(found["scale"] or 1)
        else:
            base = _register(found["term"])
    size = _SIZE_WORDS.get(text.partition(" ")[0])
    return Address(base, displacement, index, scale, has_segment=_has_segment(text), size=size)


def _has_segment(text: str) -> bool:
    """The other segments begin at 0."""
    return "fs:" in text or "gs:" in text


def _register(name: str) -> Register:
    return Register(name, _GENERAL_REGISTERS[name][0] if name in _GENERAL_REGISTERS else name)


def _integer(sign: str, digits: str) -> int:
    value = int(digits, 16 if digits.startswith("0x") else 10)
    return -value if sign == "-" else value
