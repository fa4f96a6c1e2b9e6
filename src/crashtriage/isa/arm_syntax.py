"""What the assembly languages of 32-bit ARM and AArch64 have in common."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from crashtriage.isa.assignments import Assignment, Cell, Sum, address_sum, sum_of
from crashtriage.isa.operands import Address, Immediate, Operand, Other, Register, RegisterList

# The mnemonics that set the flags, as far as a compiler uses them before a branch.
FLAG_SETTERS = ("cmp", "cmn", "ccmp", "ccmn", "tst", "teq", "ands", "subs", "adds", "lsls", "lsrs")
CONDITION = r"(?P<condition>eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"

_left_shift = re.compile(r"(?:lsl|[su]xt[bhwx])(?: #(?P<bits>0x[0-9a-f]{1,2}|0|[1-9]\d?))?")
_operand = re.compile(r"\{[^}]*+\}?[^,]*+|\[[^\]]*+\]?!?|[^, ][^,]*+")
_number = re.compile(r"#?-?(?:0x[0-9a-f]+|0|[1-9]\d{0,19})")
_REGISTER_RANGE = r"(?P<letter>[a-z])(?P<first>\d\d?)(?P<lanes>\.\w+)? ?- ?[a-z](?P<last>\d\d?)"
_REGISTERS_IN_A_BANK = 32


def parse_operands(
    text: str, register: Callable[[str], Register | None], address: Callable[[str], Address]
) -> tuple[Operand, ...]:
    """`register` and `address` read one architecture's own syntax; the second gets what is inside the brackets."""
    # A debugger puts a branch's label after its target.
    pieces = _operand.findall(text.partition(" ")[2].partition(" <")[0])
    last = len(pieces) - 1
    return tuple([_parse_operand(piece, index == last, register, address) for index, piece in enumerate(pieces)])


@lru_cache(maxsize=4096)
def _parse_operand(
    piece: str, is_last: bool, register: Callable[[str], Register | None], address: Callable[[str], Address]
) -> Operand:
    if piece.startswith("["):
        # Either `[x0, #8]!`, or `[x0], #8`.
        return address(piece.strip("[]!"))._replace(writes_back=piece.endswith("!") or not is_last)
    if piece.startswith("{"):
        return _register_list(piece[1:].partition("}")[0], register)
    if (value := number(piece)) is not None:
        return Immediate(value)
    return register(piece.removesuffix("!")) or Other(piece)


def number(text: str) -> int | None:
    """None if the text is no integer."""
    return int(text.removeprefix("#"), 0) if _number.fullmatch(text) else None


def _register_list(text: str, register: Callable[[str], Register | None]) -> RegisterList:
    names = []
    for item in text.split(","):
        if span := re.match(_REGISTER_RANGE, item.strip()):
            first, last = int(span["first"]), int(span["last"])
            # A list of vector registers can go on from the last one to the first.
            count = (last - first) % _REGISTERS_IN_A_BANK + 1
            numbers = ((first + step) % _REGISTERS_IN_A_BANK for step in range(count))
            names += [f"{span['letter']}{each}{span['lanes'] or ''}" for each in numbers]
        else:
            names.append(item.strip())
    return RegisterList(tuple(filter(None, map(register, names))))


def shifted(operands: tuple[Operand, ...]) -> Sum | None:
    """The value of `x1`, `#8`, `x1, lsl #3` or `w1, sxtw #2`."""
    value = sum_of(operands[0]) if operands else None
    if not value or len(operands) == 1:
        return value
    shift = _left_shift.fullmatch(operands[1].text) if isinstance(operands[1], Other) else None
    return value.times(1 << int(shift["bits"] or "0", 0)) if shift else None


def written_back(operands: tuple[Operand, ...]) -> list[Assignment]:
    """The change to the base of `[x0, #8]!` or of `[x0], #8`."""
    for index, place in enumerate(operands):
        if isinstance(place, Address) and place.writes_back and place.base:
            step = operands[index + 1 :]
            moved = arithmetic("add", (place.base, *step)) if step else address_sum(place)
            # A vector's `[r0]!` moves on by the size of the access.
            return [Assignment(place.base.full_name, None if moved and moved.register else moved)]
    return []


def arithmetic(mnemonic: str, inputs: tuple[Operand, ...]) -> Sum | None:
    """The result of `add`, `sub`, `rsb` or `lsl`."""
    left, right = sum_of(inputs[0]) if inputs else None, shifted(inputs[1:])
    if not left or not right:
        return None
    if mnemonic == "lsl":
        return None if right.terms else left.times(1 << right.constant % 64)
    if mnemonic == "rsb":
        return right.plus(left.times(-1))
    return left.plus(right if mnemonic == "add" else right.times(-1))


def multiplied(inputs: tuple[Operand, ...]) -> Sum | None:
    """The product of two registers, plus the third if there is one."""
    match inputs:
        case (Register() as left, Register() as right, *added):
            addend = sum_of(added[0]) if added else Sum()
            return addend and addend._replace(product=(left.full_name, right.full_name))
    return None


def transfers(is_load: bool, registers: Sequence[Register], first: Cell) -> list[Assignment]:
    """Loads or stores of registers that lie one after another in memory."""
    cells = (first.moved(index * (first.size or 0)) for index in range(len(registers)))
    pairs = zip(registers, cells, strict=True)
    return [Assignment(each.full_name, cell) if is_load else Assignment(cell, sum_of(each)) for each, cell in pairs]
