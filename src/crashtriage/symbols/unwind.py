"""Where functions begin in a stripped file, from the tables that unwinders search."""

import struct

from crashtriage.symbols.elf import Elf

# The one layout that linkers write: version 1, then 4-byte numbers, those of the table relative to its header.
_EH_FRAME_HDR = b"\x01\x1b\x03\x3b"


def function_starts(elf: Elf) -> list[int]:
    if segment := elf.program("PT_ARM_EXIDX"):
        table = elf.read(segment.address, segment.size // 8 * 8)
        entries = enumerate(struct.iter_unpack("<I4x", table[: len(table) // 8 * 8]))
        return [(segment.address + 8 * index + _prel31(word)) & ~1 for index, (word,) in entries]
    return [start for start, _ in described_ranges(elf)]


def described_ranges(elf: Elf) -> list[tuple[int, int]]:
    """The start and end of each function that .eh_frame describes."""
    segment = elf.program("PT_GNU_EH_FRAME")
    table = elf.read(segment.address, segment.size) if segment else b""
    if not segment or not table.startswith(_EH_FRAME_HDR):
        return []
    ranges = []
    for start, entry in struct.iter_unpack("<ii", table[12 : 12 + (len(table) - 12) // 8 * 8]):
        size = int.from_bytes(elf.read(segment.address + entry + 12, 4), "little")
        ranges.append((segment.address + start, segment.address + start + size))
    return ranges


def _prel31(word: int) -> int:
    return (word & 0x3FFFFFFF) - (word & 0x40000000)
