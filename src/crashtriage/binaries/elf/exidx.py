"""The unwind instructions of 32-bit ARM (the Exception Handling ABI for the Arm Architecture, sections 6 to 10)."""

from typing import NamedTuple

from crashtriage.binaries.dwarf.encoding import Cursor
from crashtriage.binaries.elf.file import Elf
from crashtriage.binaries.frame_rules import WordAt
from crashtriage.integers import signed
from crashtriage.model.registers import REGISTER_FILES, Registers

_NAMES = REGISTER_FILES["arm"].by_dwarf_number
_CANNOT_UNWIND = 1
_IS_COMPACT = 1 << 31
_FINISH, _POP_ARGUMENTS, _LARGE_FRAME, _POP_OLD_DOUBLES = 0xB0, 0xB1, 0xB2, 0xB3
_POP_DOUBLES = (0xC8, 0xC9)
_LINK_BIT = 1 << 14


class Instructions(NamedTuple):
    """A `FrameRule`. It undoes the whole prologue, and so is wrong while the pc is still in that."""

    program: bytes
    is_signal_frame: bool = False

    def caller(self, registers: Registers, word_at: WordAt) -> Registers:
        state, cursor = dict(registers), Cursor(self.program, 0)
        del state["pc"]
        while cursor.position < len(self.program) and (opcode := cursor.integer(1)) != _FINISH:
            if opcode >> 4 == 0x9:
                state["sp"] = state[_NAMES[opcode & 0xF]]
            elif mask := _popped(opcode, cursor):
                names = [name for number, name in enumerate(_NAMES) if mask >> number & 1]
                values = {name: word_at(state["sp"] + 4 * index) for index, name in enumerate(names)}
                state |= {"sp": state["sp"] + 4 * len(names)} | values
            else:
                state["sp"] += _skipped(opcode, cursor)
        if "pc" not in state:
            state["pc"] = state["lr"]
        state.pop("lr", None)
        return state


def _popped(opcode: int, cursor: Cursor) -> int:
    """A bit for each of the sixteen registers that the instruction pops."""
    if opcode >> 4 == 0x8:
        return (opcode & 0xF) << 12 | cursor.integer(1) << 4
    if opcode >> 4 == 0xA:
        return (2 << (opcode & 7)) - 1 << 4 | (_LINK_BIT if opcode & 8 else 0)
    return cursor.integer(1) & 0xF if opcode == _POP_ARGUMENTS else 0


def _skipped(opcode: int, cursor: Cursor) -> int:
    """How far the instruction moves the stack pointer: over local variables, or over floating-point registers."""
    if opcode < 0x80:
        return ((opcode & 0x3F) + 1) * (-4 if opcode & 0x40 else 4)
    if opcode == _LARGE_FRAME:
        return 0x204 + 4 * cursor.uleb()
    if opcode == _POP_OLD_DOUBLES or opcode in _POP_DOUBLES:
        return 8 * ((cursor.integer(1) & 0xF) + 1) + (4 if opcode == _POP_OLD_DOUBLES else 0)
    if opcode & 0xF8 in (0xB8, 0xD0):
        return 8 * ((opcode & 7) + 1) + (4 if opcode < 0xD0 else 0)
    raise ValueError(f"unwind instruction {opcode:#x} cannot be followed")


def instructions_of(elf: Elf, entry: int) -> Instructions | None:
    """For the entry of .ARM.exidx that lies at this address."""
    (word,) = elf.words(entry + 4, 4)
    if word == _CANNOT_UNWIND:
        return None
    if word & _IS_COMPACT:
        return Instructions(word.to_bytes(4)[1:])
    place = entry + 4 + signed(word, 31)
    (word,) = elf.words(place, 4)
    if not word & _IS_COMPACT:
        # It is the address of a personality routine. Those of gcc and LLVM keep a count and instructions behind it.
        place += 4
        (word,) = elf.words(place, 4)
        more_words, *first = word.to_bytes(4)
    elif word >> 24 & 0xF:
        _, more_words, *first = word.to_bytes(4)
    else:
        more_words, first = 0, list(word.to_bytes(4)[1:])
    return Instructions(bytes(first) + b"".join(each.to_bytes(4) for each in elf.words(place + 4, 4 * more_words)))
