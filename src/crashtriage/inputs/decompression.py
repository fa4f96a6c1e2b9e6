"""Decompressing streams, which give what precedes a cut or damage before they raise."""

import io
import sys
from collections.abc import Callable
from typing import IO, Any, cast

from crashtriage.errors import reason
from crashtriage.inputs.kinds import Kind
from crashtriage.inputs.zips import ZIP_DAMAGE

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["decompressing", "up_to_the_damage", "zstd"]

# A header can ask for a dictionary of any size.
_DAMAGE = (*ZIP_DAMAGE, zstd.ZstdError, MemoryError)
# `zstd --long` writes windows that are larger than a decompressor takes by default. 2^30 bytes is our own limit.
_LARGEST_WINDOW_LOG = 30


def decompressing(kind: Kind, stream: IO[bytes]) -> IO[bytes]:
    """For one of the kinds in `COMPRESSED`."""
    import bz2
    import gzip
    import lzma

    if kind == "zstd":
        options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: _LARGEST_WINDOW_LOG}
        return cast(IO[bytes], zstd.ZstdFile(stream, options=options))
    if kind == "lz4":
        import lz4.frame

        return cast(IO[bytes], lz4.frame.open(stream))
    if kind == "gzip":
        return cast(IO[bytes], gzip.open(stream))
    return cast(IO[bytes], _Streams(stream, bz2.BZ2Decompressor if kind == "bzip2" else lzma.LZMADecompressor))


class _Streams:
    """A file of several compressed streams. `bz2.open` and `lzma.open` end in silence at a damaged or padded one."""

    def __init__(self, file: IO[bytes], new_decompressor: Callable[[], Any]) -> None:
        self._file = file
        self._new_decompressor = new_decompressor
        self._decompressor = new_decompressor()

    def read1(self, size: int) -> bytes:
        while True:
            packed = b""
            if self._decompressor.eof:
                if not (packed := self._start_of_next_stream()):
                    return b""
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input and not (packed := self._file.read(io.DEFAULT_BUFFER_SIZE)):
                raise EOFError("it ends inside a stream")
            if data := cast(bytes, self._decompressor.decompress(packed, size)):
                return data

    def _start_of_next_stream(self) -> bytes:
        packed: bytes = self._decompressor.unused_data.lstrip(b"\0")
        while not packed and (more := self._file.read(io.DEFAULT_BUFFER_SIZE)):
            packed = more.lstrip(b"\0")
        return packed


def up_to_the_damage(stream: IO[bytes], count: Callable[[int], None]) -> IO[bytes]:
    """The stream again, but damage raises ValueError, and only on the read after. `count` gets each read's size."""
    return cast(IO[bytes], _UpToTheDamage(cast(io.BufferedIOBase, stream), count))


class _UpToTheDamage:
    def __init__(self, stream: io.BufferedIOBase, count: Callable[[int], None]) -> None:
        self._stream = stream
        self._count = count
        self._error: Exception | None = None

    def read(self, size: int) -> bytes:
        data = bytearray()
        try:
            while not self._error and len(data) < size and (piece := self._stream.read1(size - len(data))):
                data += piece
        except _DAMAGE as error:
            self._error = error
        if self._error and not data:
            raise ValueError(f"the archive is damaged or cut short ({reason(self._error)})")
        self._count(len(data))
        return bytes(data)
