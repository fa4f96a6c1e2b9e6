"""The sorted tables that unwinders search. They also tell where functions begin in a stripped file."""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import partial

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
        return [_exidx_start(segment.address + _ENTRY_BYTES * index, word) for index, (word,) in entries]
    header = _eh_frame_header(elf)
    return [header.address + start for start, _ in _index_of(elf, header)] if header else []


def described_ranges(elf: Elf) -> list[range]:
    """Each function that .eh_frame describes."""
    if not (header := _eh_frame_header(elf)):
        return []
    return [_described(elf, header, start, entry) for start, entry in _index_of(elf, header)]


def _index_of(elf: Elf, header: Segment) -> Iterator[tuple[int, ...]]:
    """For each function, the distances from the header to it and to its entry."""
    return records("<ii", elf.read(header.address, header.size)[_EH_FRAME_HDR_BYTES:])


def range_at(elf: Elf, address: int) -> range | None:
    """What the entry for the address covers. Both tables are sorted, so only a few entries are read."""
    found = _exidx_range(elf, address) or _eh_frame_range(elf, address)
    return found if found and address in found else None


def exidx_entry(elf: Elf, address: int) -> int | None:
    """Where the entry of .ARM.exidx lies that covers the address."""
    if not (segment := elf.program("PT_ARM_EXIDX")):
        return None
    entries = range(segment.address, segment.address + segment.size, _ENTRY_BYTES)
    following = bisect_right(entries, address, key=partial(_function_of_exidx_entry, elf))
    return entries[following - 1] if following else None


def _exidx_range(elf: Elf, address: int) -> range | None:
    entry, segment = exidx_entry(elf, address), elf.program("PT_ARM_EXIDX")
    if entry is None or not segment:
        return None
    if entry + _ENTRY_BYTES < segment.address + segment.size:
        end = _function_of_exidx_entry(elf, entry + _ENTRY_BYTES)
    else:
        end = next((code.stop for code in elf.code_ranges if address in code), 0)
    return range(_function_of_exidx_entry(elf, entry), end)


def _function_of_exidx_entry(elf: Elf, entry: int) -> int:
    return _exidx_start(entry, int.from_bytes(elf.read(entry, 4), "little"))


def _exidx_start(entry: int, word: int) -> int:
    """Each entry begins with the distance from itself to its function, in 31 bits. Bit 0 marks Thumb code."""
    return (entry + signed(word, 31)) & ~1


def eh_frame_address(elf: Elf) -> int | None:
    """Where .eh_frame lies, if it has an index."""
    header = _eh_frame_header(elf)
    return header and header.address + 4 + struct.unpack("<i", elf.read(header.address + 4, 4))[0]


def eh_frame_entry(elf: Elf, address: int) -> int | None:
    """Where the entry of .eh_frame lies whose function is the last to begin at or before the address."""
    header = _eh_frame_header(elf)
    found = header and _indexed(elf, header, address)
    return header.address + found[1] if header and found else None


def _eh_frame_range(elf: Elf, address: int) -> range | None:
    header = _eh_frame_header(elf)
    found = header and _indexed(elf, header, address)
    return _described(elf, header, *found) if header and found else None


def _indexed(elf: Elf, header: Segment, address: int) -> tuple[int, ...] | None:
    """The distances from the header to the function and to its entry."""

    def entry(index: int) -> tuple[int, ...]:
        return struct.unpack("<ii", elf.read(header.address + _EH_FRAME_HDR_BYTES + _ENTRY_BYTES * index, _ENTRY_BYTES))

    indexes = range((header.size - _EH_FRAME_HDR_BYTES) // _ENTRY_BYTES)
    following = bisect_right(indexes, address - header.address, key=lambda index: entry(index)[0])
    return entry(following - 1) if following else None


def _eh_frame_header(elf: Elf) -> Segment | None:
    segment = elf.program("PT_GNU_EH_FRAME")
    return segment if segment and elf.read(segment.address, len(_EH_FRAME_HDR)) == _EH_FRAME_HDR else None


def _described(elf: Elf, header: Segment, start: int, entry: int) -> range:
    size = int.from_bytes(elf.read(header.address + entry + _FUNCTION_SIZE_IN_FDE, 4), "little")
    return range(header.address + start, header.address + start + size)
