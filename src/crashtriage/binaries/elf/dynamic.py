"""What the loader reads of an ELF file: tags, relocations, imports and constructors. It needs no section headers."""

import struct
import sys
from array import array
from collections.abc import Iterator
from functools import cached_property

from elftools.elf.enums import ENUM_D_TAG_COMMON

from crashtriage.binaries.dwarf.encoding import sleb
from crashtriage.binaries.elf.file import Elf, c_string
from crashtriage.binaries.image import SlotTarget
from crashtriage.binaries.window import occurrences

_TAGS = {name.removeprefix("DT_"): number for name, number in ENUM_D_TAG_COMMON.items()} | {
    "ANDROID_REL": 0x6000000F, "ANDROID_RELSZ": 0x60000010, "ANDROID_RELA": 0x60000011, "ANDROID_RELASZ": 0x60000012,
    "RELR": 36, "RELRSZ": 35, "ANDROID_RELR": 0x6FFFE000, "ANDROID_RELRSZ": 0x6FFFE001,
}  # fmt: skip
IRELATIVE = {"arm64": 1032, "arm": 160, "x86_64": 37, "x86": 42}
_GROUPED_BY_INFO, _GROUPED_BY_OFFSET_DELTA, _GROUPED_BY_ADDEND, _HAS_ADDEND = 1, 2, 4, 8
_MOST_DATA_BYTES = 16 << 20

_Entry = tuple[int, int, int | None]  # place, info, addend


class Dynamic:
    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        segment = elf.program("PT_DYNAMIC")
        words = elf.words(segment.address, segment.size) if segment and elf.has_code else []
        self._entries = list(zip(words[::2], words[1::2], strict=False))
        self._tags = dict(self._entries)
        self._symbol_size = 24 if elf.word_size == 8 else 16
        self._info_shift = 32 if elf.word_size == 8 else 8

    def tag(self, name: str) -> int:
        """The value of DT_<name>; 0 if there is none."""
        return self._tags.get(_TAGS[name], 0)

    @cached_property
    def strings(self) -> bytes:
        return self._elf.read(self.tag("STRTAB"), self.tag("STRSZ"))

    @property
    def soname(self) -> str | None:
        return c_string(self.strings, self.tag("SONAME")) if self.tag("SONAME") else None

    def needed(self) -> list[str]:
        return [c_string(self.strings, value) for tag, value in self._entries if tag == _TAGS["NEEDED"]]

    def relocations(self) -> Iterator[tuple[int, int, int, int | None]]:
        """The place, the type, the symbol's index and the addend of each. A REL table has no addends."""
        for place, (info, addend) in self._relocations.items():
            index, kind = divmod(info, 1 << self._info_shift)
            yield place, kind, index, addend

    def symbol_table(self) -> bytes:
        """No tag gives its length, but linkers put another of the loader's tables right behind it."""
        start = self.tag("SYMTAB")
        names = ("STRTAB", "HASH", "GNU_HASH", "VERSYM", "VERNEED", "VERDEF", "RELA", "REL", "JMPREL")
        end = min((self.tag(name) for name in names if self.tag(name) > start), default=start)
        return self._elf.read(start, end - start) if start else b""

    def slot_target(self, place: int) -> SlotTarget | None:
        """The symbol whose address the loader writes to a slot of the GOT."""
        info, _ = self._relocations.get(place, (0, None))
        index = info >> self._info_shift
        if not index:
            return None
        entry = self._elf.read(self.tag("SYMTAB") + index * self._symbol_size, self._symbol_size)
        name, address = struct.unpack_from("<I4xQ" if self._elf.word_size == 8 else "<II", entry)
        return SlotTarget(c_string(self.strings, name), address or None)

    def slot_value(self, place: int) -> int | None:
        """The address in this file that the loader writes to a place, if it writes one."""
        if place not in self._relocations:
            return None
        _, addend = self._relocations[place]
        if addend is None:
            # A REL table has no addends; each is stored at its place.
            addend = next(iter(self._elf.words(place, self._elf.word_size)), 0)
        target = self.slot_target(place)
        return addend + target.address if target and target.address else addend

    def places_holding(self, pointer: int) -> list[int]:
        """A RELA table has the address in the relocation. Otherwise it stands at the place itself."""
        size = self._elf.word_size
        wanted = pointer.to_bytes(size, "little")
        places, addends = self._relative_relocations
        if listed := [
            places[at // 8] for at in occurrences(addends, pointer.to_bytes(8, sys.byteorder)) if at % 8 == 0
        ]:
            return listed
        found = (start + at for start, data in self._relocated_data for at in occurrences(data, wanted))
        return [place for place in found if place % size == 0]

    @cached_property
    def _relative_relocations(self) -> tuple[list[int], bytes]:
        """Their places, and their addends packed, since to search those is quicker than to index them."""
        shift = self._info_shift
        relative = {
            place: addend for place, (info, addend) in self._relocations.items() if addend and not info >> shift
        }
        return list(relative), array("Q", (addend % (1 << 64) for addend in relative.values())).tobytes()

    @cached_property
    def _relocated_data(self) -> list[tuple[int, bytes]]:
        segments = [segment for segment in self._elf.segments if segment.is_writable]
        return [(each.address, self._elf.read(each.address, min(each.size, _MOST_DATA_BYTES))) for each in segments]

    def constructors(self) -> list[int]:
        functions = [self.tag("INIT")]
        for table in ("PREINIT_ARRAY", "INIT_ARRAY"):
            start = self.tag(table)
            words = self._elf.words(start, self.tag(f"{table}SZ")) if start else []
            functions += [
                self.slot_value(start + index * self._elf.word_size) or word for index, word in enumerate(words)
            ]
        # Old toolchains end the array with 0 or -1.
        return [address for address in functions if 0 < address < (1 << 8 * self._elf.word_size) - 1]

    def ifunc_resolvers(self) -> list[int]:
        kind = IRELATIVE.get(self._elf.arch or "")
        return [self.slot_value(place) or 0 for place, (info, _) in self._relocations.items() if info == kind]

    @cached_property
    def _relocations(self) -> dict[int, tuple[int, int | None]]:
        found: list[_Entry] = []
        plt_has_addends = self.tag("PLTREL") == _TAGS["RELA"]
        for table, size, addends in (
            ("RELA", "RELASZ", True),
            ("REL", "RELSZ", False),
            ("JMPREL", "PLTRELSZ", plt_has_addends),
        ):
            words = self._elf.words(self.tag(table), self.tag(size))
            step = 3 if addends else 2
            found += zip(words[::step], words[1::step], words[2::3] if addends else [None] * len(words), strict=False)
        for table in ("ANDROID_RELA", "ANDROID_REL"):
            packed = self._elf.read(self.tag(table), self.tag(f"{table}SZ"))
            if packed.startswith(b"APS2"):
                found += _unpack(packed, table.endswith("A"), most=len(self._elf.data) // self._elf.word_size)
        return {place: (info, addend) for place, info, addend in found}


def _unpack(data: bytes, has_addends: bool, most: int) -> Iterator[_Entry]:
    """Android's packed relocations: groups that share an offset step, an info or an addend, all as SLEB128."""
    position = 4

    def number() -> int:
        nonlocal position
        value, position = sleb(data, position)
        return value

    left, place, info, addend = min(number(), most), number(), 0, 0
    while left > 0:
        size, flags = number(), number()
        step = number() if flags & _GROUPED_BY_OFFSET_DELTA else None
        info = number() if flags & _GROUPED_BY_INFO else info
        if not flags & _HAS_ADDEND:
            addend = 0
        elif flags & _GROUPED_BY_ADDEND:
            addend += number()
        for _ in range(min(size, left)):
            place += number() if step is None else step
            info = info if flags & _GROUPED_BY_INFO else number()
            if flags & _HAS_ADDEND and not flags & _GROUPED_BY_ADDEND:
                addend += number()
            yield place, info, addend if has_addends else None
        left -= max(size, 1)
