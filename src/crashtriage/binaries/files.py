"""Lists the files under a user's symbol paths that may be libraries, in folders and in archives."""

import os
import struct
import zipfile
from collections.abc import Iterator
from functools import cached_property
from io import BytesIO
from typing import IO, NamedTuple

from crashtriage import limits
from crashtriage.binaries.disk import DiskFile
from crashtriage.binaries.elf.file import DAMAGE, MAGIC, Elf, build_id_in
from crashtriage.binaries.elf.image import ElfImage
from crashtriage.binaries.image import Image
from crashtriage.binaries.window import Data, Window
from crashtriage.errors import reason
from crashtriage.inputs.encoding import decoded
from crashtriage.inputs.spool import Spool
from crashtriage.inputs.zips import ZIP_DAMAGE, open_zip
from crashtriage.model import Notice, base_name
from crashtriage.model.reported import innermost_name

_ARCHIVES = (".apk", ".apks", ".xapk", ".aab", ".aar", ".whl", ".zip")
_PACKAGES = (".deb", ".ddeb", ".tgz", ".tar", ".tar.gz", ".tar.xz", ".tar.zst", ".tar.bz2")
# PowerShell's `>` writes the output of dump_syms as UTF-16, and some editors put a mark before UTF-8.
_MARKED_SYMBOL_FILES = tuple("\ufeffMODULE ".encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be"))
_MAGICS = (MAGIC, b"MODULE ", *_MARKED_SYMBOL_FILES)
# What a build tree is full of. An object file is ELF too, but no crash runs in one.
_NOT_LIBRARIES = frozenset("""
    a c cc class cmake cpp d dex flat gradle h hpp html jar java js json kt md o obj png properties py pyc rs txt
    webp xml
""".split())  # fmt: skip
_HEAD_BYTES = 4096
_LOCAL_HEADER = struct.Struct("<26xHH")


class _Member(NamedTuple):
    archive: zipfile.ZipFile
    info: zipfile.ZipInfo


class BinaryFile:
    """A file, or a member of an archive, that is read only as far as it is asked about.

    `disk` is the file itself, or the outermost archive. `member` is of a zip, and `unpacked` of any other.
    """

    def __init__(
        self, label: str, disk: DiskFile | None = None, member: _Member | None = None, unpacked: Window | None = None
    ) -> None:
        self.label = label
        self.disk = disk or DiskFile(label)
        self.name = innermost_name(label) if member or unpacked else base_name(label)
        self.problem: str | None = None
        self._member = member
        self._unpacked = unpacked

    @cached_property
    def _head(self) -> bytes:
        try:
            if self._unpacked:
                return self._unpacked[:_HEAD_BYTES]
            if not self._member:
                return self.disk.read(0, _HEAD_BYTES) if self.disk.starts_with(*_MAGICS) else b""
            with self._member.archive.open(self._member.info) as stream:
                return stream.read(_HEAD_BYTES)
        except ZIP_DAMAGE as error:
            self.problem = reason(error)
            return b""

    @property
    def is_elf(self) -> bool:
        return self._head.startswith(MAGIC)

    @cached_property
    def build_id(self) -> str | None:
        """Linkers put the note in the first page, so the id seldom costs more than that page."""
        identity = build_id_in(self._head) if self.is_elf else None
        if not identity and self._head.startswith(_MAGICS) and self.readable:
            identity = self.readable.build_id
        del self._head
        return identity

    @cached_property
    def elf(self) -> Elf | None:
        """None, with `problem` set, if it cannot be read."""
        try:
            if not self.is_elf:
                raise ValueError(self.problem or "it is not an ELF file")
            return Elf(self._data(), self.label)
        except ZIP_DAMAGE + DAMAGE as error:
            is_ours = type(error) is ValueError or isinstance(error, OSError)
            self.problem = reason(error) if is_ours else f"it is damaged or cut short ({reason(error)})"
            return None

    @cached_property
    def symbol_file(self) -> Image | None:
        """The file, if it is one of Breakpad's. `problem` is set if it only begins like one."""
        if self.is_elf or not self._head.startswith(_MAGICS):
            return None
        from crashtriage.binaries.breakpad.image import BreakpadImage

        try:
            is_marked = self._head.startswith(_MARKED_SYMBOL_FILES)
            return BreakpadImage(decoded(bytes(self._data()[:])).encode() if is_marked else self._data(), self.label)
        except ZIP_DAMAGE as error:
            self.problem = reason(error)
            return None

    @property
    def readable(self) -> Elf | Image | None:
        """It in either format. None, with `problem` set, if it has neither."""
        return self.symbol_file or self.elf

    def unpacked_into(self, spool: Spool) -> "BinaryFile":
        """Itself. A zip's member is then read from the spool, and not from a copy in memory."""
        if self._member and self.is_elf:
            start = spool.size
            try:
                _refuse_past_limits(self._member.info, limits.UNPACKED_BYTES)
                with self._member.archive.open(self._member.info) as stream:
                    while chunk := stream.read(limits.MB):
                        spool.add(chunk)
                self._unpacked = Window.onto(spool).part(start, spool.size - start)
            except ZIP_DAMAGE:
                pass  # Reading it the usual way then names the problem.
        return self

    @property
    def zip_identity(self) -> tuple[str, int, int] | None:
        """A zip has no links, so tools put a copy in the place of each. Those lie in one folder, and are equal.

        Android maps each library of an APK from its own place, so there none is a mere copy.
        """
        if not self._member or (self.archive_name or "").endswith(".apk"):
            return None
        return self.label.removesuffix(self.name), self._member.info.file_size, self._member.info.CRC

    def _data(self) -> Data:
        if self._member and not self._unpacked:
            # Seeking in a zip member decompresses it from the start, so it is read whole, once.
            return _read_member(*self._member, limits.UNPACKED_BYTES)
        return self._unpacked or Window.onto(self.disk)

    @property
    def is_opened(self) -> bool:
        """Whether `elf` has been read already."""
        return "elf" in vars(self)

    def image(self) -> Image | None:
        """This file as a build by itself. None, with `problem` set, unless all its headers can be read."""
        if self.elf and self.elf.damage:
            self.problem = self.elf.damage
        return ElfImage([self.elf]) if self.elf and not self.problem else None

    @cached_property
    def stored_range(self) -> range | None:
        """Where an uncompressed member lies in its APK, from which Android maps it."""
        if not self._member or self._member.info.compress_type != zipfile.ZIP_STORED or not self._member.archive.fp:
            return None
        stream, member = self._member.archive.fp, self._member.info
        try:
            stream.seek(member.header_offset)
            name_size, extra_size = _LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size))
        except ZIP_DAMAGE:
            return None
        start = member.header_offset + _LOCAL_HEADER.size + name_size + extra_size
        return range(start, start + member.file_size)

    @property
    def archive_name(self) -> str | None:
        return innermost_name(self.label.rpartition("!")[0]) if self._member else None


def image_in(data: bytes, label: str) -> Image | None:
    """Of an ELF file that is in memory. None if it is damaged."""
    try:
        return ElfImage([Elf(data, label)])
    except DAMAGE:
        return None


def paths_under(path: str) -> Iterator[str]:
    """The path itself, unless it is a folder."""
    if not os.path.isdir(path):
        yield path
        return
    visited = set()
    for folder, subfolders, names in os.walk(path, followlinks=True):
        # Bazel's and Nix's outputs are links to folders, so links are followed, and each folder is entered once.
        real = os.path.realpath(folder)
        if real in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if name != ".git")
        for name in sorted(names):
            file = os.path.join(folder, name)
            if _may_be_library(name) and os.path.isfile(file):
                yield file


def binaries_in(disk: DiskFile, notices: list[Notice], *, is_named: bool) -> Iterator[BinaryFile]:
    """The file itself, or an archive's members. An archive that cannot be read is added to `notices`."""
    if not is_archive(disk, is_named=is_named):
        yield BinaryFile(disk.path, disk)
    elif disk.path.endswith(_PACKAGES) and not zipfile.is_zipfile(disk.path):
        yield from _package_members(disk, notices)
    else:
        yield from _members(disk.path, disk, disk.stream(), notices, 1)


def is_archive(disk: DiskFile, *, is_named: bool) -> bool:
    """A zip that the user named is told by its content, and any other archive by its name."""
    if is_named or disk.path.endswith(_PACKAGES):
        has_name = disk.path.lower().endswith(_ARCHIVES) or disk.path.endswith(_PACKAGES)
        return not BinaryFile(disk.path, disk).is_elf and (has_name or zipfile.is_zipfile(disk.path))
    return disk.path.endswith(_ARCHIVES)


def _may_be_library(name: str) -> bool:
    return "." not in name or name.rpartition(".")[2] not in _NOT_LIBRARIES


def _members(label: str, disk: DiskFile, stream: IO[bytes], notices: list[Notice], depth: int) -> Iterator[BinaryFile]:
    try:
        archive = open_zip(stream)
        for member in archive.infolist()[: limits.ARCHIVE_MEMBERS]:
            inner = f"{label}!{member.filename}"
            if member.filename.endswith(_ARCHIVES) and depth < limits.ARCHIVE_DEPTH - 1:
                data = _read_member(archive, member, limits.NESTED_ARCHIVE_BYTES)
                yield from _members(inner, disk, BytesIO(data), notices, depth + 1)
            elif not member.is_dir() and _may_be_library(base_name(member.filename)):
                yield BinaryFile(inner, disk, _Member(archive, member))
    except ZIP_DAMAGE as error:
        notices.append(Notice("unreadable-binary", f"{label}: {reason(error)}"))


def _package_members(disk: DiskFile, notices: list[Notice]) -> Iterator[BinaryFile]:
    from crashtriage.binaries import packages

    try:
        for name, data in packages.members(disk.stream(), lambda head: head.startswith(_MAGICS)):
            if _may_be_library(base_name(name)):
                yield BinaryFile(f"{disk.path}!{name}", disk, unpacked=data)
    except ZIP_DAMAGE as error:
        notices.append(Notice("unreadable-binary", f"{disk.path}: {reason(error)}"))


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, most: int) -> bytes:
    _refuse_past_limits(member, most)
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def _refuse_past_limits(member: zipfile.ZipInfo, most: int) -> None:
    if refusal := limits.unpacking_refusal(member.file_size, member.compress_size, most):
        raise ValueError(refusal)
