"""The directory of a minidump, and the strings and lists that its streams are made of."""

import struct
from collections.abc import Iterator

from crashtriage import limits
from crashtriage.binaries.elf.file import records
from crashtriage.inputs.seekable import Seekable

THREADS, MODULES, MEMORY, EXCEPTION, SYSTEM, LARGE_MEMORY, MISCELLANY, THREAD_NAMES = 3, 4, 5, 6, 7, 9, 15, 24
LINUX_CPU_INFO, LINUX_STATUS, LINUX_MAPS, CRASHPAD = 0x47670003, 0x47670004, 0x47670009, 0x43500001
_MOST_STREAMS = 1024
_LONGEST_STRING_BYTES = 8192


class Streams:
    """`is_cut_short` is set once anything has been asked for that lies past the end of the file."""

    def __init__(self, file: Seekable) -> None:
        self._file = file
        self.is_cut_short = False
        count, directory, self.time = struct.unpack("<8xII4xI", file.read(0, 24))
        entries = records("<III", self.read(directory, 12 * min(count, _MOST_STREAMS)))
        self._places = {kind: (offset, size) for kind, size, offset in entries}

    def read(self, offset: int, size: int) -> bytes:
        size = min(size, limits.DUMP_RECORD_BYTES)
        data = self._file.read(offset, size)
        self.is_cut_short |= len(data) < size
        return data

    def stream(self, kind: int) -> bytes:
        """Empty if the dump has none."""
        return self.read(*self._places.get(kind, (0, 0)))

    def rows(self, data: bytes, layout: str) -> Iterator[tuple[int, ...]]:
        """Of a list that begins with its count. Some writers pad that to eight bytes."""
        size = int.from_bytes(data[:4], "little") * struct.calcsize(layout)
        start = 8 if len(data) == size + 8 else 4
        return records(layout, data[start : start + size])

    def string(self, offset: int, encoding: str = "utf-16-le") -> str:
        size = int.from_bytes(self.read(offset, 4), "little") if offset else 0
        return self.read(offset + 4, min(size, _LONGEST_STRING_BYTES)).decode(encoding, "replace").rstrip("\0")
