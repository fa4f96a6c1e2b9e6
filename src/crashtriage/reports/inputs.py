"""Opens what a user names, as documents: files, folders, gzip files and zips. Nothing is unpacked to disk."""

import io
import os
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO, NamedTuple, cast

from crashtriage import limits
from crashtriage.errors import InputError, reason
from crashtriage.model import Source

# Small enough to stay in the processor's cache through the several passes over it.
CHUNK_BYTES = 1 << 20
OnError = Callable[[InputError], None]

_ELF = b"\x7fELF"
_GZIP = b"\x1f\x8b\x08"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_DAMAGE = (OSError, EOFError, ValueError, zlib.error)


class Document(NamedTuple):
    source: Source
    chunks: Iterator[bytes]


def files_in(path: str, on_error: OnError) -> Iterator[list[str]]:
    """The files at a path in a fixed order. A text tombstone and its protobuf twin come together."""
    if not os.path.isdir(path):
        yield [path]
        return
    walk = os.walk(path, onerror=lambda error: on_error(InputError(error.filename, reason(error))))
    for folder, subfolders, names in walk:
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        # isfile leaves out what would block or never end: pipes, devices, and links that loop.
        files = (os.path.join(folder, name) for name in sorted(names))
        yield from twins([file for file in files if os.path.isfile(file)])


def twins(paths: list[str]) -> Iterator[list[str]]:
    stems = {path.removesuffix(".txt"): path for path in paths if not path.endswith(".pb")}
    pairs = {stems[path[:-3]]: path for path in paths if path.endswith(".pb") and path[:-3] in stems}
    paired = set(pairs.values())
    for path in paths:
        if path not in paired:
            yield [path, pairs[path]] if path in pairs else [path]


def open_file(path: str, on_error: OnError, *, named: bool = True) -> Iterator[Document]:
    """The documents in one file. `named` says that the user asked for this very file."""
    try:
        with open(path, "rb") as stream:
            if named and stream.peek(4).startswith(_ELF):
                raise ValueError(
                    "this is an ELF file, not a report; give a library with -s, or gdb's output for a core"
                )
            yield from _Unpacker(on_error).documents(Source(path), stream, 0)
    except _DAMAGE as error:
        on_error(InputError(path, reason(error)))


def is_packed(head: bytes) -> bool:
    return head.startswith((_GZIP, *_ZIP))


def open_bytes(source: Source, data: bytes, on_error: OnError) -> Iterator[Document]:
    return _Unpacker(on_error).documents(source, io.BytesIO(data), 0)


class _Unpacker:
    """Opens one file's archives. They share one allowance, so that many small members are no way around it."""

    def __init__(self, on_error: OnError) -> None:
        self._on_error = on_error
        self._packed = 0
        self._unpacked = 0
        self._members = 0
        self._refused = False

    def documents(self, source: Source, stream: IO[bytes], depth: int) -> Iterator[Document]:
        try:
            head = stream.read(CHUNK_BYTES)
            if not is_packed(head):
                if not head.startswith(_ELF):
                    yield Document(source, self._chunks(source, head, stream, depth))
                return
            if depth == limits.ARCHIVE_DEPTH:
                raise ValueError(f"archives are nested deeper than the limit of {limits.ARCHIVE_DEPTH}")
            if depth or not stream.seekable():
                stream = io.BytesIO(head + stream.read(limits.NESTED_ARCHIVE_BYTES))
                self._count(stream.getbuffer().nbytes if depth else 0)
                if stream.getbuffer().nbytes > limits.NESTED_ARCHIVE_BYTES:
                    raise ValueError(f"an inner archive is past the limit of {limits.NESTED_ARCHIVE_BYTES >> 20} MB")
            self._packed = self._packed or stream.seek(0, os.SEEK_END)
            stream.seek(0)
            if head.startswith(_GZIP):
                import gzip

                yield from self.documents(source, cast(IO[bytes], _Partial(gzip.GzipFile(fileobj=stream))), depth + 1)
            else:
                yield from self._zip_members(source, stream, depth + 1)
        except _DAMAGE as error:
            self._on_error(InputError(source.name, reason(error)))

    def _zip_members(self, source: Source, stream: IO[bytes], depth: int) -> Iterator[Document]:
        from crashtriage.archives import ZIP_DAMAGE, open_zip

        with open_zip(stream) as archive:
            self._members += len(archive.infolist())
            if self._members > limits.ARCHIVE_MEMBERS:
                raise ValueError(f"it has more members than the limit of {limits.ARCHIVE_MEMBERS:,}")
            for member in archive.infolist():
                if self._refused:
                    return
                name = f"{source.member}!{member.filename}" if source.member else member.filename
                inner = replace(source, member=name)
                try:
                    with archive.open(member) as unpacked:
                        yield from self.documents(inner, cast(IO[bytes], _Partial(unpacked)), depth)
                except ZIP_DAMAGE as error:
                    self._on_error(InputError(inner.name, reason(error)))

    def _chunks(self, source: Source, chunk: bytes, stream: IO[bytes], depth: int) -> Iterator[bytes]:
        try:
            while chunk:
                self._count(len(chunk) if depth else 0)
                yield chunk
                chunk = stream.read(CHUNK_BYTES)
        except _DAMAGE as error:
            self._on_error(InputError(source.name, reason(error)))

    def _count(self, unpacked: int) -> None:
        self._unpacked += unpacked
        if refusal := limits.unpacking_refusal(self._unpacked, self._packed):
            self._refused = True
            raise ValueError(f"{refusal}; unpack it yourself if you trust it")


class _Partial:
    """A decompressing stream that gives what precedes a cut or damage, and raises only on the read after."""

    def __init__(self, stream: io.BufferedIOBase | IO[bytes]) -> None:
        self._stream = cast(io.BufferedIOBase, stream)
        self._error: Exception | None = None

    def read(self, size: int) -> bytes:
        from crashtriage.archives import ZIP_DAMAGE

        data = bytearray()
        try:
            while not self._error and len(data) < size and (piece := self._stream.read1(size - len(data))):
                data += piece
        except ZIP_DAMAGE as error:
            self._error = error
        if self._error and not data:
            raise ValueError(f"the archive is damaged or cut short ({reason(self._error)})")
        return bytes(data)
