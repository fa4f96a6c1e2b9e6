"""Reads a process's memory: from the ranges that a dump holds, and as words and strings."""

from bisect import bisect_right
from functools import lru_cache
from typing import NamedTuple

from crashtriage.inputs.seekable import Seekable
from crashtriage.integers import words_in
from crashtriage.model.memory import Memory

PAGE = 4096
_PAGES_KEPT = 1024
_LONGEST_PATH = 4096


class Range(NamedTuple):
    """Memory that lies at `offset` in a dump."""

    start: int
    size: int
    offset: int


class DumpedMemory:
    """A `Memory` that reads only what it is asked for."""

    def __init__(self, file: Seekable, ranges: list[Range]) -> None:
        self._file = file
        self._ranges: list[Range] = []
        # A minidump has small ranges inside large ones.
        for each in sorted(ranges, key=lambda each: (each.start, -each.size)):
            if not self._ranges or each.start + each.size > self._ranges[-1].start + self._ranges[-1].size:
                self._ranges.append(each)
        self._starts = [each.start for each in self._ranges]

    def read(self, address: int, size: int) -> bytes:
        data = b""
        while len(data) < size and (piece := self._from_one_range(address + len(data), size - len(data))):
            data += piece
        return data

    def _from_one_range(self, address: int, size: int) -> bytes:
        index = bisect_right(self._starts, address)
        start, length, offset = self._ranges[index - 1] if index else (0, 0, 0)
        skip = address - start
        return self._file.read(offset + skip, min(size, length - skip)) if 0 <= skip < length else b""


class Words:
    """A `Memory` that also gives words and strings, and keeps the pages that it has read last."""

    def __init__(self, memory: Memory, word_size: int) -> None:
        self.word_size = word_size
        self._memory = memory
        self._page = lru_cache(_PAGES_KEPT)(lambda number: memory.read(number * PAGE, PAGE))

    def read(self, address: int, size: int) -> bytes:
        number, skip = divmod(address, PAGE)
        data = self._page(number)[skip : skip + size]
        return data if len(data) == size else self._memory.read(address, size)

    def integer_at(self, address: int, size: int) -> int:
        """Raises LookupError if those bytes are not known."""
        data = self.read(address, size)
        if len(data) < size:
            raise LookupError(address)
        return int.from_bytes(data, "little")

    def word_at(self, address: int) -> int:
        return self.integer_at(address, self.word_size)

    def words(self, address: int, count: int) -> list[int]:
        """Fewer where the known memory ends."""
        return words_in(self.read(address, count * self.word_size), self.word_size)

    def path_at(self, address: int) -> str:
        """Empty if it is not known."""
        text, end, _ = self.read(address, _LONGEST_PATH).partition(b"\0")
        return text.decode("utf-8", "replace") if end else ""
