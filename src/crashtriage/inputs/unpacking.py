"""Reads a stream as documents, through any compression and archives in it."""

import io
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, NamedTuple, cast

from crashtriage import limits
from crashtriage.errors import InputError, OnError, reason
from crashtriage.inputs.kinds import ARCHIVES, COMPRESSED, DUMPS, NO_REPORTS, UNSUPPORTED_ARCHIVES, binary_kind
from crashtriage.inputs.seekable import InPlace, Seekable
from crashtriage.model import Source

# Small enough to stay in the processor's cache through the several passes over it.
CHUNK_BYTES = 1 << 20
READ_ERRORS = (OSError, EOFError, ValueError)


class Document(NamedTuple):
    """A file, or a member of an archive. It must be read before the next document is asked for."""

    source: Source
    chunks: Iterator[bytes]
    # A core or a minidump, which is read here and there, has this in place of chunks.
    dump: Seekable | None = None


class Unpacker:
    """Opens one file's archives. They share one allowance, so that many small members are no way around it.

    `named` says that the user asked for this very file, which is then an error if it is of a kind that is no report.
    """

    def __init__(self, on_error: OnError, *, named: bool) -> None:
        self._on_error = on_error
        self._named = named
        self._packed = 0
        self._unpacked = 0
        self._members = 0
        self._refused = False
        self._dump_bytes = 0
        self._is_in_dump = False

    def documents(self, source: Source, stream: IO[bytes], depth: int = 0) -> Iterator[Document]:
        """`depth` counts the archives and the layers of compression around the stream."""
        try:
            head = stream.read(CHUNK_BYTES)
            kind = binary_kind(head)
            if kind in NO_REPORTS:
                if self._named and not source.member:
                    raise ValueError(NO_REPORTS[kind])
            elif kind in DUMPS:
                yield from self._dump(source, head, stream, depth)
            elif kind not in ARCHIVES:
                yield Document(source, self._chunks(source, head, stream))
            elif kind in UNSUPPORTED_ARCHIVES:
                raise ValueError(f"the {kind} format is not read; unpack the file first")
            elif depth >= limits.ARCHIVE_DEPTH:
                raise ValueError(f"archives are nested deeper than the limit of {limits.ARCHIVE_DEPTH}")
            elif kind == "tar":
                # Unlike a zip, it is read from start to end, so a large one need not be in memory.
                whole = cast(IO[bytes], _Rejoined(head, stream)) if depth else self._rewound(head, stream, depth)
                yield from self._tar_members(source, whole, depth + 1)
            elif kind in COMPRESSED:
                from crashtriage.inputs.decompression import decompressing, up_to_the_damage

                unpacked = decompressing(kind, self._rewound(head, stream, depth))
                yield from self.documents(source, up_to_the_damage(unpacked, self._count), depth + 1)
            else:
                yield from self._zip_members(source, self._rewound(head, stream, depth), depth + 1)
        except READ_ERRORS as error:
            self._on_error(InputError(source.name, reason(error)))

    def _dump(self, source: Source, head: bytes, stream: IO[bytes], depth: int) -> Iterator[Document]:
        """A core is mostly zeros, so the usual limits on unpacking would refuse many a real one."""
        if not depth and stream.seekable():
            yield Document(source, iter(()), InPlace(stream))
            return
        from crashtriage.inputs.spool import Arriving

        dump = Arriving(self._chunks(source, head, stream), limits.PACKED_DUMP_BYTES - self._dump_bytes)
        self._is_in_dump = True
        yield Document(source, iter(()), dump)
        self._is_in_dump = False
        self._dump_bytes += dump.size

    def _rewound(self, head: bytes, stream: IO[bytes], depth: int) -> IO[bytes]:
        """The stream from its start, in memory unless it is a file."""
        if depth or not stream.seekable():
            stream = io.BytesIO(head + stream.read(limits.NESTED_ARCHIVE_BYTES))
            if stream.getbuffer().nbytes > limits.NESTED_ARCHIVE_BYTES:
                raise ValueError(f"an inner archive is past the limit of {limits.NESTED_ARCHIVE_BYTES // limits.MB} MB")
        self._packed = self._packed or stream.seek(0, os.SEEK_END)
        stream.seek(0)
        return stream

    def _zip_members(self, source: Source, stream: IO[bytes], depth: int) -> Iterator[Document]:
        from crashtriage.inputs.decompression import up_to_the_damage
        from crashtriage.inputs.zips import ZIP_DAMAGE, open_zip

        with open_zip(stream) as archive:
            self._count_members(len(archive.infolist()))
            for member in archive.infolist():
                if self._refused:
                    return
                inner = _member_of(source, member.filename)
                try:
                    with archive.open(member) as unpacked:
                        yield from self.documents(inner, up_to_the_damage(unpacked, self._count), depth)
                except ZIP_DAMAGE as error:
                    self._on_error(InputError(inner.name, reason(error)))

    def _tar_members(self, source: Source, stream: IO[bytes], depth: int) -> Iterator[Document]:
        import tarfile

        from crashtriage.inputs.decompression import up_to_the_damage

        try:
            # Without `ignore_zeros`, a damaged header would end the archive in silence.
            with tarfile.open(None, "r|", stream, ignore_zeros=True, encoding="utf-8", errors="replace") as archive:
                for member in archive:
                    self._count_members(1)
                    # A sparse member's holes take no room in the archive. Its other bytes are counted already.
                    count = self._count if member.issparse() else lambda size: None
                    if member.isfile() and (unpacked := archive.extractfile(member)):
                        inner = _member_of(source, member.name)
                        yield from self.documents(inner, up_to_the_damage(unpacked, count), depth)
                    if self._refused:
                        return
        except (tarfile.TarError, RecursionError) as error:
            raise ValueError(f"the archive is damaged or cut short ({reason(error)})") from error

    def _chunks(self, source: Source, chunk: bytes, stream: IO[bytes]) -> Iterator[bytes]:
        try:
            while chunk:
                yield chunk
                chunk = stream.read(CHUNK_BYTES)
        except READ_ERRORS as error:
            self._on_error(InputError(source.name, reason(error)))

    def _count(self, unpacked: int) -> None:
        self._unpacked += 0 if self._is_in_dump else unpacked
        if refusal := limits.unpacking_refusal(self._unpacked, self._packed):
            self._refused = True
            raise ValueError(f"{refusal}; unpack it yourself if you trust it")

    def _count_members(self, members: int) -> None:
        self._members += members
        if self._members > limits.ARCHIVE_MEMBERS:
            raise ValueError(f"it has more members than the limit of {limits.ARCHIVE_MEMBERS:,}")


def _member_of(source: Source, name: str) -> Source:
    return replace(source, member=f"{source.member}!{name}" if source.member else name)


class _Rejoined:
    """A stream that cannot seek, with the head that was read from it put back."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def read(self, size: int) -> bytes:
        return self._head.read(size) or self._rest.read(size)
