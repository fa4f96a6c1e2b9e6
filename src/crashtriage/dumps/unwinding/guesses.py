"""Finds a frame's caller where no unwind table tells. Each function gives the caller's registers, or None."""

from collections.abc import Iterator
from contextlib import suppress

from crashtriage.dumps.address_space import AddressSpace
from crashtriage.dumps.unwinding.calls import may_be_return_address
from crashtriage.dumps.unwinding.signal_frames import is_trampoline
from crashtriage.model.registers import Registers

_SCANNED_WORDS = 512
_LARGEST_FRAME = 1 << 20
_LOWEST_CODE = 1 << 16


def just_called(space: AddressSpace, registers: Registers) -> Registers | None:
    """For a function that has not touched the stack yet, or a call that has gone astray."""
    file = space.registers
    caller, sp = dict(registers), registers[file.sp]
    if file.link:
        caller[file.pc] = caller.pop(file.link, 0)
    else:
        caller[file.pc], caller[file.sp] = next(iter(space.memory.words(sp, 1)), 0), sp + file.word_size
    return caller if may_be_return_address(space, caller[file.pc]) else None


def by_frame_pointer(space: AddressSpace, registers: Registers) -> Registers | None:
    """It points to a pair of words: the caller's frame pointer, and the return address."""
    file = space.registers
    # On 32-bit ARM, Thumb code uses r7, and gcc's other code points to the second of the pair.
    places = [(file.frame_pointer, 0), ("r7", 0), ("r11", -4)] if space.arch == "arm" else [(file.frame_pointer, 0)]
    for name, offset in places:
        pair = space.untagged(registers.get(name, 0)) + offset
        if not 0 <= pair - registers[file.sp] < _LARGEST_FRAME or pair % file.word_size:
            continue
        with suppress(ValueError):
            saved, pc = space.memory.words(pair, 2)
            if (
                may_be_return_address(space, pc)
                or is_trampoline(space, pc)
                or _may_be_generated(space, pc, pair, saved)
            ):
                return {file.pc: pc, file.sp: pair + 2 * file.word_size, name: saved}
    return None


def _may_be_generated(space: AddressSpace, pc: int, frame: int, outer_frame: int) -> bool:
    """An interpreter need not get there by a call. With no list of mappings, only the chain that goes on shows it."""
    if space.place_of(pc):
        return False
    if space.mappings:
        return space.may_be_code(pc)
    is_far_from_data = _LOWEST_CODE <= pc == space.code_address(pc) and abs(pc - frame) > _LARGEST_FRAME
    return is_far_from_data and 0 < outer_frame - frame < _LARGEST_FRAME


def by_scanning(space: AddressSpace, registers: Registers) -> Iterator[Registers]:
    """One for each word above the stack pointer that may be a return address. Many are left from earlier calls."""
    file, sp = space.registers, registers[space.registers.sp]
    if not space.memory.read(sp, 1):
        # A stack that has run out begins somewhere above its pointer.
        above = (each.start for each in space.mappings if each.start > sp and each.permissions != "---")
        sp = min(next(above, sp), sp + _LARGEST_FRAME)
    words = space.memory.words(sp, _SCANNED_WORDS)
    for index, word in enumerate(words):
        if word < _LOWEST_CODE or not may_be_return_address(space, word):
            continue
        caller = {file.pc: word, file.sp: sp + (index + 1) * file.word_size}
        # A function that saves the frame pointer puts it right under its return address. Others leave it as it is.
        for frame_pointer in (words[index - 1] if index else 0, registers.get(file.frame_pointer, 0)):
            if 0 <= frame_pointer - caller[file.sp] < _LARGEST_FRAME:
                caller.setdefault(file.frame_pointer, frame_pointer)
        yield caller
