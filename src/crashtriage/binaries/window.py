"""A part of a file that can be indexed like `bytes`, but is read only where it is used."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import overload

from crashtriage.inputs.seekable import Seekable

_BLOCK_BYTES = 16 * 1024
_BLOCKS_KEPT = 512
_SEARCH_BYTES = 4 << 20


class Window:
    """Reading raises ValueError if the file has changed. An index is several times slower than one into `bytes`, so
    a loop over many bytes should take a slice first. Indexes cannot be negative.
    """

    def __init__(self, file: Seekable, block: Callable[[int], bytes], start: int, size: int) -> None:
        self._file = file
        self._block = block
        self._start = start
        self._size = size

    @classmethod
    def onto(cls, file: Seekable) -> "Window":
        """The whole file. Its parts share the blocks that were read last."""

        @lru_cache(maxsize=_BLOCKS_KEPT)
        def block(number: int) -> bytes:
            return file.read(number * _BLOCK_BYTES, _BLOCK_BYTES)

        return cls(file, block, 0, file.size)

    def part(self, start: int, size: int) -> "Window":
        return Window(self._file, self._block, self._start + start, max(min(size, self._size - start), 0))

    def __len__(self) -> int:
        return self._size

    @overload
    def __getitem__(self, index: int) -> int: ...

    @overload
    def __getitem__(self, index: slice) -> bytes: ...

    def __getitem__(self, index: int | slice) -> int | bytes:
        if isinstance(index, int):
            if not 0 <= index < self._size:
                raise IndexError("index out of range")
            number, skip = divmod(self._start + index, _BLOCK_BYTES)
            return self._block(number)[skip]
        start, stop, _ = index.indices(self._size)
        size = stop - start
        if not 0 < size <= _BLOCK_BYTES:
            return self._file.read(self._start + start, size)
        number, skip = divmod(self._start + start, _BLOCK_BYTES)
        data = self._block(number)[skip : skip + size]
        return data if len(data) == size else data + self._block(number + 1)[: size - len(data)]


# Bytes of a file, in memory or not.
Data = bytes | memoryview | Window


def occurrences(data: Data, wanted: bytes) -> Iterator[int]:
    """Each position at which the bytes stand. Only a few megabytes are in memory at a time."""
    for start in range(0, len(data), _SEARCH_BYTES):
        chunk = bytes(data[start : start + _SEARCH_BYTES + len(wanted) - 1])
        position = chunk.find(wanted)
        while position >= 0:
            yield start + position
            position = chunk.find(wanted, position + 1)


def part_of(data: Data, start: int, size: int) -> Data:
    """Like a slice, but nothing is read or copied."""
    return data.part(start, size) if isinstance(data, Window) else memoryview(data)[start : start + size]
