"""Keeps a stream as it goes by, so that it is `Seekable`."""

import tempfile
from collections.abc import Iterator
from functools import lru_cache

from crashtriage import limits
from crashtriage.inputs.decompression import zstd

_BLOCK_BYTES = 256 * 1024
_BLOCKS_KEPT = 64
_IN_MEMORY_BYTES = 16 << 20
_FASTEST_LEVEL = -1


class Spool:
    """Keeps what is added in blocks that are compressed one by one, so that any of them can be read again at once.

    Beyond a few megabytes they go to a temporary file with no name. Plain bytes there could fill the disk.
    """

    def __init__(self) -> None:
        self.size = 0
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        # Where each block starts in the file, and where the last one ends.
        self._offsets = [0]
        self._last_block = bytearray()
        self._compressor = zstd.ZstdCompressor(_FASTEST_LEVEL)
        self._block = lru_cache(_BLOCKS_KEPT)(self._unpacked)

    def __del__(self) -> None:
        self._file.close()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._last_block += data
        self._file.seek(self._offsets[-1])
        while len(self._last_block) >= _BLOCK_BYTES:
            packed = self._compressor.compress(self._last_block[:_BLOCK_BYTES], zstd.ZstdCompressor.FLUSH_FRAME)
            self._offsets.append(self._offsets[-1] + self._file.write(packed))
            del self._last_block[:_BLOCK_BYTES]

    def read(self, offset: int, size: int) -> bytes:
        pieces, end = [], min(offset + size, self.size)
        while 0 <= offset < end:
            number, skip = divmod(offset, _BLOCK_BYTES)
            block = self._block(number) if number + 1 < len(self._offsets) else self._last_block
            pieces.append(block[skip : skip + end - offset])
            offset += len(pieces[-1])
        return b"".join(pieces)

    def _unpacked(self, number: int) -> bytes:
        start, end = self._offsets[number : number + 2]
        self._file.seek(start)
        return zstd.decompress(self._file.read(end - start))


class Arriving:
    """A stream, which is read only as far as it is asked about. `size` is how far that is.

    A read past `most` raises ValueError at once, and one that finds the disk full raises OSError.
    """

    def __init__(self, chunks: Iterator[bytes], most: int = limits.PACKED_DUMP_BYTES) -> None:
        self._chunks = chunks
        self._most = most
        self._spool = Spool()
        self.size = 0

    def read(self, offset: int, size: int) -> bytes:
        if offset + size > self._most:
            limit = f"{limits.PACKED_DUMP_BYTES >> 30} GB"
            raise ValueError(f"it is damaged, or unpacks to more than the limit of {limit}; a plain file has no limit")
        while self.size < offset + size and (chunk := next(self._chunks, None)) is not None:
            self._spool.add(chunk)
            self.size = self._spool.size
        return self._spool.read(offset, size)
