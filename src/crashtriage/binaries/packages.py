"""The libraries in a tar file, such as npm's .tgz, or in a Debian package. These can only be read from the start."""

import io
import tarfile
from collections.abc import Callable, Iterator
from typing import IO

from crashtriage import limits
from crashtriage.binaries.window import Window
from crashtriage.errors import reason
from crashtriage.inputs.decompression import decompressing, up_to_the_damage
from crashtriage.inputs.kinds import COMPRESSED, binary_kind
from crashtriage.inputs.spool import Spool

DEB_MAGIC = b"!<arch>\ndebian-binary"
_CHUNK_BYTES = 1 << 20
_AR_HEADER_BYTES = 60
_AR_SIZE = slice(48, 58)


def members(stream: IO[bytes], is_wanted: Callable[[bytes], bool]) -> Iterator[tuple[str, Window]]:
    """The name and the bytes of each file whose first bytes are wanted. Raises ValueError at damage or a limit."""
    packed, unpacked, spool = stream.seek(0, io.SEEK_END), 0, Spool()

    def count(size: int) -> None:
        nonlocal unpacked
        unpacked += size
        if refusal := limits.unpacking_refusal(unpacked, packed):
            raise ValueError(refusal)

    try:
        tar = up_to_the_damage(_tar_in(stream), count)
        with tarfile.open(None, "r|", tar, bufsize=_CHUNK_BYTES // 16, encoding="utf-8", errors="replace") as archive:
            for _, member in zip(range(limits.ARCHIVE_MEMBERS), archive, strict=False):
                file = archive.extractfile(member) if member.isfile() and not member.issparse() else None
                if file and is_wanted(chunk := file.read(_CHUNK_BYTES)):
                    start = spool.size
                    while chunk:
                        spool.add(chunk)
                        chunk = file.read(_CHUNK_BYTES)
                    yield member.name.removeprefix("./"), Window.onto(spool).part(start, member.size)
    except (tarfile.TarError, RecursionError) as error:
        raise ValueError(f"the archive is damaged or cut short ({reason(error)})") from error


def _tar_in(stream: IO[bytes]) -> IO[bytes]:
    stream.seek(0)
    start = _data_of_deb(stream) if stream.read(len(DEB_MAGIC)) == DEB_MAGIC else 0
    stream.seek(start)
    kind = binary_kind(stream.read(tarfile.BLOCKSIZE))
    stream.seek(start)
    return decompressing(kind, stream) if kind in COMPRESSED and kind else stream


def _data_of_deb(stream: IO[bytes]) -> int:
    """A package is an `ar` archive. Its third member, `data.tar`, holds the files."""
    position = len(b"!<arch>\n")
    for _ in range(8):
        stream.seek(position)
        header = stream.read(_AR_HEADER_BYTES)
        position += _AR_HEADER_BYTES
        if header.startswith(b"data.tar"):
            return position
        if not header[_AR_SIZE].strip().isdigit():
            break
        size = int(header[_AR_SIZE])
        position += size + size % 2
    raise ValueError("the package is damaged or cut short (it has no data.tar)")
