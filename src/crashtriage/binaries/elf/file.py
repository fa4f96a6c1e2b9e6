"""One ELF file: its identity, segments and sections."""

import io
import re
import struct
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile

from crashtriage import limits
from crashtriage.binaries.image import Segment
from crashtriage.binaries.window import Data, part_of
from crashtriage.integers import align_down, words_in
from crashtriage.model.reported import innermost_name

MAGIC = b"\x7fELF"
# What reading a damaged structure can raise, in pyelftools or in our own readers.
DAMAGE = (ELFError, ConstructError, struct.error, LookupError, ValueError, OverflowError, EOFError, zlib.error)

_MACHINES = {"EM_AARCH64": "arm64", "EM_ARM": "arm", "EM_X86_64": "x86_64", "EM_386": "x86", "EM_RISCV": "riscv64"}
_ZLIB, _ZSTD = 1, 2
# A note's header: the size of its name, the size of its content, the type NT_GNU_BUILD_ID, and the name.
_build_id_note = re.compile(rb"\x04\0\0\0(?P<size>[\x04-\x40])\0\0\0\x03\0\0\0GNU\0")
_HEADER_BYTES = 64
_USUAL_STRING_BYTES = 512


# Gives the files that may be the one that debug information refers to, by its path and, if it has one, its build id.
Companions = Callable[[str, str | None], Iterable["Elf"]]


class Section(NamedTuple):
    name: str
    address: int
    offset: int
    size: int
    flags: int
    has_bytes: bool

    @property
    def addresses(self) -> range:
        return range(self.address, self.address + self.size)

    @property
    def is_code(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_EXECINSTR)


def build_id_in(notes: bytes | memoryview) -> str | None:
    found = _build_id_note.search(notes)
    if not found:
        return None
    size = ord(found["size"])
    identity = bytes(notes[found.end() : found.end() + size])
    return identity.hex() if len(identity) == size else None


def c_string(data: Data, offset: int) -> str:
    """The string that starts at an offset and ends at a zero byte."""
    if not 0 <= offset < len(data):
        raise ValueError("a string lies outside its section")
    text = bytes(data[offset : offset + _USUAL_STRING_BYTES])
    if 0 not in text:
        text = bytes(data[offset : offset + limits.SYMBOL_CHARACTERS])
    return text.partition(b"\0")[0].decode("utf-8", "replace")


def records(layout: str, table: Data) -> Iterator[tuple[int, ...]]:
    """The entries of a table, by a layout for `struct`. One that is cut off at the end is left out."""
    return struct.iter_unpack(layout, table[: align_down(len(table), struct.calcsize(layout))])


class Elf:
    """Raises one of DAMAGE if the file header or the program headers cannot be read.

    So does any later read, if the file has changed since.
    """

    def __init__(self, data: Data, label: str) -> None:
        self.label = label
        self.name = innermost_name(label)
        # Whoever has found this file knows where to look for those that go with it.
        self.companions: Companions = lambda path, build_id: ()
        self.data = part_of(data, 0, len(data))
        self.damage: str | None = None
        self._file = _Headers(io.BytesIO(data[:_HEADER_BYTES]))
        header = self._file.header
        if not self._file.little_endian:
            raise ValueError("big-endian files are not supported")
        self.arch = _MACHINES.get(header["e_machine"])
        self.word_size: int = self._file.elfclass // 8
        self.is_fixed: bool = header["e_type"] == "ET_EXEC"
        self.entry: int = header["e_entry"]
        self._programs = [
            self._file.structs.Elf_Phdr.parse(self._slice(header["e_phoff"] + index * header["e_phentsize"], 56))
            for index in range(min(header["e_phnum"], 256))
        ]
        self.segments = [_segment(entry) for entry in self._programs if entry["p_type"] == "PT_LOAD"]
        self.sections = self._read_sections()
        self._by_name = {section.name: section for section in self.sections}
        self._contents: dict[str, Data] = {}
        self.build_id = self._read_build_id()

    def _slice(self, offset: int, size: int) -> bytes:
        return bytes(self.data[offset : offset + size])

    def _read_sections(self) -> list[Section]:
        header = self._file.header
        try:
            entries = [
                self._file.structs.Elf_Shdr.parse(self._slice(header["e_shoff"] + index * header["e_shentsize"], 64))
                for index in range(header["e_shnum"] if header["e_shoff"] and header["e_shentsize"] else 0)
            ]
            names = part_of(self.data, entries[header["e_shstrndx"]]["sh_offset"], len(self.data)) if entries else b""
            return [
                Section(
                    c_string(names, entry["sh_name"]),
                    entry["sh_addr"],
                    entry["sh_offset"],
                    entry["sh_size"],
                    entry["sh_flags"],
                    has_bytes=entry["sh_type"] not in ("SHT_NOBITS", "SHT_NULL"),
                )
                for entry in entries
            ]
        except DAMAGE:
            self.damage = "its section headers are damaged or cut off"
            return []

    def program(self, kind: str) -> Segment | None:
        """The first program header of a kind, such as PT_DYNAMIC."""
        return next((_segment(entry) for entry in self._programs if entry["p_type"] == kind), None)

    def _read_build_id(self) -> str | None:
        notes = [(section.offset, section.size) for section in self.sections if section.name.startswith(".note")]
        notes += [(entry["p_offset"], entry["p_filesz"]) for entry in self._programs if entry["p_type"] == "PT_NOTE"]
        return next(
            filter(None, (build_id_in(self.data[start : start + min(size, 4096)]) for start, size in notes)), None
        )

    @cached_property
    def code_ranges(self) -> list[range]:
        """The executable sections, or the executable segments where there are none."""
        if sections := [section.addresses for section in self.sections if section.is_code]:
            return sections
        executable = (segment for segment in self.segments if segment.is_executable)
        return [range(segment.address, segment.address + segment.size) for segment in executable]

    @cached_property
    def has_code(self) -> bool:
        """A separate debug file has the headers of the code, but not its bytes."""
        code = [section.has_bytes for section in self.sections if section.is_code]
        return any(code) if code else bool(self.code_ranges)

    def section(self, name: str) -> Section | None:
        return self._by_name.get(name)

    def has(self, name: str) -> bool:
        """Whether the section is there with some bytes in it, compressed or not."""
        section = self.section(name) or self.section(f".z{name[1:]}")
        return section is not None and section.has_bytes and section.size > 0

    def contents(self, name: str) -> Data:
        """A section's bytes, decompressed; empty if the file has no such section."""
        if name not in self._contents:
            section = self.section(name) or self.section(f".z{name[1:]}")
            self._contents[name] = self._unpacked(section) if section and section.has_bytes else b""
        return self._contents[name]

    def _unpacked(self, section: Section) -> Data:
        data = part_of(self.data, section.offset, section.size)
        if len(data) < section.size:
            raise ValueError(f"{section.name} is cut off")
        if section.name.startswith(".zdebug"):
            method, size, packed = _ZLIB, int.from_bytes(data[4:12], "big"), data[12:]
        elif section.flags & SH_FLAGS.SHF_COMPRESSED:
            layout = struct.Struct("<I4xQ8x" if self.word_size == 8 else "<II4x")
            (method, size), packed = layout.unpack(data[: layout.size]), data[layout.size :]
        else:
            return data
        if refusal := limits.unpacking_refusal(size, len(packed)):
            raise ValueError(f"{section.name} is refused: {refusal}")
        if method not in (_ZLIB, _ZSTD) or not size:
            raise ValueError(f"{section.name} is compressed in an unknown way")
        return memoryview(zlib.decompressobj().decompress(packed, size) if method == _ZLIB else _unzstd(packed, size))

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes of the loaded image."""
        for segment in self.segments:
            if 0 <= (skip := address - segment.address) < segment.size:
                return self._slice(segment.offset + skip, min(size, segment.size - skip))
        return b""

    def loaded_from(self, address: int) -> Data:
        """The loaded image from there to the end of its segment."""
        for segment in self.segments:
            if 0 <= (skip := address - segment.address) < segment.size:
                return part_of(self.data, segment.offset + skip, segment.size - skip)
        return b""

    def words(self, address: int, size: int) -> list[int]:
        """`size` bytes of the loaded image, as pointers."""
        return words_in(self.read(address, size), self.word_size)

    def debug_link(self) -> str | None:
        """The name of the separate debug file, if this one was stripped with a link to it."""
        return c_string(self.contents(".gnu_debuglink"), 0) if self.has(".gnu_debuglink") else None


def _segment(header: Any) -> Segment:
    return Segment(
        header["p_vaddr"],
        header["p_offset"],
        header["p_filesz"],
        is_executable=bool(header["p_flags"] & P_FLAGS.PF_X),
        is_writable=bool(header["p_flags"] & P_FLAGS.PF_W),
        memory_size=header["p_memsz"],
        alignment=header["p_align"],
    )


class _Headers(ELFFile):
    """pyelftools reads the section names as it opens a file, so it refuses one whose end is cut off."""

    def _get_section_header_stringtable(self) -> None:
        return None


def _unzstd(data: bytes | memoryview, size: int) -> bytes:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    unpacked, rest = bytearray(), bytes(data)
    try:
        # A linker that compresses in parallel writes several frames.
        while rest and len(unpacked) < size:
            frame = zstd.ZstdDecompressor()
            unpacked += frame.decompress(rest, size - len(unpacked))
            rest = frame.unused_data
    except zstd.ZstdError as error:
        raise ValueError(str(error)) from error
    return bytes(unpacked)
