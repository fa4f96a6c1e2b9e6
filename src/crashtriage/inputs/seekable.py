"""Bytes that can be read at any place."""

import os
from typing import IO, Protocol


class Seekable(Protocol):
    size: int

    def read(self, offset: int, size: int) -> bytes:
        """Fewer bytes at the end, and none past it."""


class InPlace:
    """It can be read only while the file is open."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.size = file.seek(0, os.SEEK_END)

    def read(self, offset: int, size: int) -> bytes:
        if not 0 <= offset < self.size:
            return b""
        self._file.seek(offset)
        return self._file.read(max(min(size, self.size - offset), 0))
