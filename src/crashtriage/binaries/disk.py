"""Reads files that a build may truncate, replace or delete at any moment.

A mapping would turn that into SIGBUS or into bytes of the new build, and a thousand open files would use up the
descriptors. So each read opens the file, and then checks that it is still the same.
"""

import io
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from crashtriage.errors import reason

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# The kernel's clock for file times moves in steps of up to 10 ms.
_CLOCK_STEP_SECONDS = 0.02


class _Stamp(NamedTuple):
    inode: int
    size: int
    modified: int
    # Unlike `modified`, this cannot be set back, as `cp -p` and reproducible builds do.
    changed: int


class DiskFile:
    """A file as it was when this object was made."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._absolute = path if os.path.isabs(path) else str(Path(path).absolute())
        self._stamp = _stamp_of(self._absolute)
        self.size = self._stamp.size if self._stamp else 0
        # Why a read has failed, if one has. What was learnt of the file is then incomplete.
        self.failure: str | None = None

    def has_changed(self) -> bool:
        return _stamp_of(self._absolute) != self._stamp

    def read(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes. Raises ValueError if the file has changed or cannot be read."""
        if self._stamp and 0 <= (age := time.time() - self._stamp.changed / 1e9) < _CLOCK_STEP_SECONDS:
            # Until the clock has moved on, another write would leave the stamp as it is.
            time.sleep(_CLOCK_STEP_SECONDS - age)
        data = self._read_unchecked(offset, size)
        # After the read, not before: a write changes the stamp first, and the bytes second.
        if self.has_changed():
            self.failure = "the file changed while it was being read"
            raise ValueError(self.failure)
        return data

    def starts_with(self, *magics: bytes) -> bool:
        """Answers for a file that keeps changing too, such as a build's log."""
        return self._read_unchecked(0, max(map(len, magics))).startswith(magics)

    def _read_unchecked(self, offset: int, size: int) -> bytes:
        size = max(min(size, self.size - offset), 0)
        if self._stamp and not size:
            return b""
        try:
            with open(self._absolute, "rb") as file:
                file.seek(offset)
                return file.read(size)
        except OSError as error:
            self.failure = reason(error)
            raise ValueError(self.failure) from error

    def stream(self) -> io.BufferedReader:
        """For zipfile. It holds no descriptor, and so need not be closed."""
        return io.BufferedReader(_Stream(self))


def _stamp_of(path: str) -> _Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return _Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class _Stream(io.RawIOBase):
    def __init__(self, file: DiskFile) -> None:
        self._file = file
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._file.size}[whence]
        if origin + offset < 0:
            raise OSError("a position lies before the start of the file")
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer)
        data = self._file.read(self._position, len(target))
        target[: len(data)] = data
        self._position += len(data)
        return len(data)
