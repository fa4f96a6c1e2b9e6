"""Reads an x86 instruction's text, in Intel's syntax or AT&T's."""

import re
from typing import NamedTuple

_PREFIX = re.compile(r"(?:(?:lock|rep[nez]{0,2}|bnd|notrack|data16|addr32|[c-gs]s|\{e?vex\}) ){0,8}")
_operand = re.compile(r"(?:[^,(\[{]|\([^)]*+\)?|\[[^\]]*+\]?|\{[^}]*+\}?){1,200}")
_WIDTHS = {
    "byte": 1,
    "word": 2,
    "dword": 4,
    "qword": 8,
    "tbyte": 10,
    "xword": 10,
    "xmmword": 16,
    "ymmword": 32,
    "zmmword": 64,
}
_NUMBER = r"0x[0-9a-f]{1,16}|\d{1,20}"


class Memory(NamedTuple):
    base: str | None
    index_register: str | None
    scale: int
    displacement: int
    size: int | None
    has_segment: bool


class Statement(NamedTuple):
    """Operands are in Intel's order, the destination first, and without AT&T's `%`."""

    mnemonic: str
    operands: list[str]
    is_att: bool


def parse(text: str) -> Statement:
    text = re.split(r"[#;<]", text.lower(), maxsplit=1)[0].strip()
    prefixes = _PREFIX.match(text)
    mnemonic, _, rest = text[prefixes.end() if prefixes else 0 :].partition(" ")
    is_att = "%" in rest or "$" in rest
    operands = [operand.strip().replace("%", "").lstrip("*") for operand in _operand.findall(rest)]
    return Statement(mnemonic, operands[::-1] if is_att else operands, is_att)


def memory(operand: str) -> Memory | None:
    has_segment = "fs:" in operand or "gs:" in operand
    if "[" in operand:
        base, index, scale, displacement = None, None, 1, 0
        inside = operand[operand.index("[") + 1 :].partition("]")[0].replace(" ", "")
        for sign, term, factor in re.findall(r"([+-]?)(\w+)(?:\*(\d))?", inside):
            if re.fullmatch(_NUMBER, term):
                displacement += _integer(sign, term)
            elif factor or base:
                index, scale = term, int(factor or 1)
            else:
                base = term
        return Memory(base, index, scale, displacement, _WIDTHS.get(operand.partition(" ")[0]), has_segment)
    found = re.match(rf"(?:\ws:)?(-?)({_NUMBER})?\(([er]\w+)?(?:, ?(\w+)(?:, ?(\d))?)?\)", operand)
    if not found:
        return None
    return Memory(found[3], found[4], int(found[5] or 1), _integer(found[1], found[2] or "0"), None, has_segment)


def operand_class(operand: str) -> str:
    """As in the table: xmm, ymm, zmm, tile, mask, MMX (q), memory, general register, or immediate."""
    if found := re.match(r"([xyzt])mm\d|(k)\d|(mm)\d", operand):
        return found[1] or found[2] or "q"
    if memory(operand) or ":" in operand:
        return "m"
    return "r" if register_width(operand) else "i"


def register_width(name: str) -> int | None:
    if found := re.match(r"([xyz])mm\d", name):
        return {"x": 16, "y": 32, "z": 64}[found[1]]
    widths = {r"r\d+b|[abcd][lh]|[sd]il|[sb]pl": 1, r"r\d+w|[abcd]x|[sd]i|[sb]p": 2, r"r\d+d|e\w\w": 4, r"r\w\w?": 8}
    return next((width for pattern, width in widths.items() if re.fullmatch(pattern, name)), None)


def full_register(name: str) -> str:
    """rax for eax, ax and al; anything else as it is."""
    if found := re.fullmatch(r"[er]?([abcd])[xlh]|[er]?([sd]i|[sb]p)l?|(r\d+)[dwb]?", name):
        return found[3] or (f"r{found[1]}x" if found[1] else f"r{found[2]}")
    return name


def _integer(sign: str, digits: str) -> int:
    value = int(digits, 16 if digits.startswith("0x") else 10)
    return -value if sign == "-" else value
