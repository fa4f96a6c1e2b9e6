"""Where functions begin in a stripped file, from the tables that unwinders search."""

import struct
from bisect import bisect_right

from crashtriage.binaries.elf.file import Elf, records
from crashtriage.binaries.image import Segment
from crashtriage.integers import signed

# The one layout that linkers write: version 1, then 4-byte numbers, those of the table relative to its header.
_EH_FRAME_HDR = b"\x01\x1b\x03\x3b"
_EH_FRAME_HDR_BYTES = 12
_FUNCTION_SIZE_IN_FDE = 12
_ENTRY_BYTES = 8


def function_starts(elf: Elf) -> list[int]:
    if segment := elf.program("PT_ARM_EXIDX"):
        entries = enumerate(records("<I4x", elf.read(segment.address, segment.size)))
        return [_exidx_start(segment, index, word) for index, (word,) in entries]
    return [function.start for function in described_ranges(elf)]


def described_ranges(elf: Elf) -> list[range]:
    """Each function that .eh_frame describes."""
    if not (header := _eh_frame_header(elf)):
        return []
    table = elf.read(header.address, header.size)[_EH_FRAME_HDR_BYTES:]
    return [_described(elf, header, start, entry) for start, entry in records("<ii", table)]


def range_at(elf: Elf, address: int) -> range | None:
    """What the entry for the address covers. Both tables are sorted, so only a few entries are read."""
    found = _exidx_range(elf, address) or _eh_frame_range(elf, address)
    return found if found and address in found else None


def _exidx_range(elf: Elf, address: int) -> range | None:
    if not (segment := elf.program("PT_ARM_EXIDX")):
        return None

    def start(index: int) -> int:
        word = int.from_bytes(elf.read(segment.address + _ENTRY_BYTES * index, 4), "little")
        return _exidx_start(segment, index, word)

    count = segment.size // _ENTRY_BYTES
    following = bisect_right(range(count), address, key=start)
    code_end = next((code.stop for code in elf.code_ranges if address in code), 0)
    return range(start(following - 1), start(following) if following < count else code_end) if following else None


def _exidx_start(table: Segment, index: int, word: int) -> int:
    """Each entry begins with the distance from itself to its function, in 31 bits. Bit 0 marks Thumb code."""
    return (table.address + _ENTRY_BYTES * index + signed(word, 31)) & ~1


def _eh_frame_range(elf: Elf, address: int) -> range | None:
    if not (header := _eh_frame_header(elf)):
        return None

    def entry(index: int) -> tuple[int, ...]:
        return struct.unpack("<ii", elf.read(header.address + _EH_FRAME_HDR_BYTES + _ENTRY_BYTES * index, _ENTRY_BYTES))

    indexes = range((header.size - _EH_FRAME_HDR_BYTES) // _ENTRY_BYTES)
    following = bisect_right(indexes, address - header.address, key=lambda index: entry(index)[0])
    return _described(elf, header, *entry(following - 1)) if following else None


def _eh_frame_header(elf: Elf) -> Segment | None:
    segment = elf.program("PT_GNU_EH_FRAME")
    return segment if segment and elf.read(segment.address, len(_EH_FRAME_HDR)) == _EH_FRAME_HDR else None


def _described(elf: Elf, header: Segment, start: int, entry: int) -> range:
    size = int.from_bytes(elf.read(header.address + entry + _FUNCTION_SIZE_IN_FDE, 4), "little")
    return range(header.address + start, header.address + start + size)
