"""Where a function with no symbol begins and ends."""

import re

from crashtriage.binaries.image import Image
from crashtriage.integers import align_down
from crashtriage.isa.calls import decoder_of

# How far from an address its function's ends are looked for.
_REACH = 1 << 15
# A push that saves lr, and the alignment that it must have.
_PROLOGUES = {
    True: (re.compile(rb"(?s)(?=.\xb5|\x2d\xe9.[\x40-\x5f])"), 2),
    False: (re.compile(rb"(?s)(?=.[\x40-\x5f]\x2d\xe9|\x04\xe0\x2d\xe5)"), 4),
}


def stripped_function(image: Image, address: int) -> range | None:
    """By the unwind table, which stripping leaves in place."""
    covered = image.unwind_range(address)
    if not covered or image.arch != "arm":
        return covered
    # Linkers merge the entries of neighbours that unwind alike, so there each function is told by its prologue.
    decoder = decoder_of(image, covered, address)
    prologue, alignment = _PROLOGUES[decoder is not None and decoder.alignment == 2]
    low, high = max(covered.start, align_down(address - _REACH, 4)), min(covered.stop, address + _REACH)
    starts = [low + found.start() for found in prologue.finditer(image.read(low, high - low))]
    starts = [start for start in starts if start % alignment == 0 and not _is_second_half(image, start, alignment)]
    if low == covered.start:
        # The entry's own function may test something before it pushes.
        starts[:1] = [low]
    start = max((start for start in starts if start <= address), default=None)
    return None if start is None else range(start, min((each for each in starts if each > address), default=high))


def _is_second_half(image: Image, address: int, alignment: int) -> bool:
    """In Thumb, a halfword of 0xe800 or above opens a 32-bit instruction, unless it is itself such a second half."""
    before = image.read(address - 4, 4)
    return alignment == 2 and len(before) == 4 and before[3] >= 0xE8 > before[1]
