"""What it takes to link and start an ELF file: its entry point, its exports, and the meaning of its relocations."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from crashtriage.binaries.elf.dynamic import IRELATIVE, Dynamic
from crashtriage.binaries.elf.file import Elf, c_string
from crashtriage.binaries.elf.symtab import TYPE_BITS, symbol_records
from crashtriage.binaries.image import Export, Relocation, RelocationKind

# By architecture and type, from each one's ELF supplement. A type that is not here writes an address.
_KINDS: dict[str, dict[int, RelocationKind]] = {
    "x86_64": {5: "copy", 16: "tls-module", 17: "tls-offset", 18: "tls-from-thread", 36: "tls-descriptor"},
    "x86": {5: "copy", 35: "tls-module", 36: "tls-offset", 14: "tls-from-thread", 41: "tls-descriptor"},
    "arm64": {1024: "copy", 1028: "tls-module", 1029: "tls-offset", 1030: "tls-from-thread", 1031: "tls-descriptor"},
    "arm": {20: "copy", 17: "tls-module", 18: "tls-offset", 19: "tls-from-thread", 13: "tls-descriptor"},
}
# GLOB_DAT and JUMP_SLOT. In a REL table, what stands at their place is no addend.
_SLOT_TYPES = {"x86": (6, 7), "arm": (21, 22)}
_NO_RELOCATION = 0
_WEAK, _IFUNC = 2, 10
_DF_1_PIE = 1 << 27


class _Symbol(NamedTuple):
    name: int
    address: int
    size: int
    # Its binding in the upper four bits, and its type in the lower.
    info: int
    section: int

    @property
    def export(self) -> Export | None:
        return Export(self.address, self.size, self.info & TYPE_BITS == _IFUNC) if self.section else None


def entry(elf: Elf, dynamic: Dynamic) -> int | None:
    """Old linkers give a library an entry point too, so a program is told by other signs."""
    is_program = elf.is_fixed or elf.program("PT_INTERP") or dynamic.tag("FLAGS_1") & _DF_1_PIE
    return elf.entry if is_program and elf.entry else None


def exports(elf: Elf, dynamic: Dynamic) -> dict[str, Export]:
    symbols = _symbols(elf, dynamic)
    return {c_string(dynamic.strings, symbol.name): export for symbol in symbols if (export := symbol.export)}


def imported_slots(elf: Elf, dynamic: Dynamic) -> dict[int, str]:
    symbols = enumerate(_symbols(elf, dynamic))
    names = {index: c_string(dynamic.strings, symbol.name) for index, symbol in symbols if index and not symbol.section}
    return {place: names[index] for place, _, index, _ in dynamic.relocations() if index in names}


def relocations(elf: Elf, dynamic: Dynamic) -> Iterator[Relocation]:
    arch, symbols, this_image = elf.arch or "", _symbols(elf, dynamic), Export(0)
    kinds = _KINDS.get(arch, {})

    @cache
    def name_of(index: int) -> str:
        return c_string(dynamic.strings, symbols[index].name)

    def word_at(place: int) -> int:
        return int.from_bytes(elf.read(place, elf.word_size), "little")

    for place, kind, index, addend in dynamic.relocations():
        if addend is None:
            addend = 0 if kind in _SLOT_TYPES.get(arch, ()) else word_at(place)
        meaning = kinds.get(kind, "address")
        if kind == IRELATIVE.get(arch):
            yield Relocation(place, meaning, None, Export(addend, is_resolver=True))
        elif index:
            symbol = symbols[index]
            yield Relocation(place, meaning, name_of(index), symbol.export, addend, symbol.info >> 4 == _WEAK)
        elif kind != _NO_RELOCATION:
            yield Relocation(place, meaning, None, this_image, addend)
    for table in ("RELR", "ANDROID_RELR"):
        for place in _places_in_relr(elf.words(dynamic.tag(table), dynamic.tag(f"{table}SZ")), elf.word_size):
            yield Relocation(place, "address", None, this_image, word_at(place))


def _symbols(elf: Elf, dynamic: Dynamic) -> list[_Symbol]:
    table = elf.contents(".dynsym")[:] if elf.has(".dynsym") else dynamic.symbol_table()
    return [_Symbol(*fields) for fields in symbol_records(table, elf.word_size)]


def _places_in_relr(words: list[int], word_size: int) -> Iterator[int]:
    """An even word is a place. Each further bit of an odd word stands for one of the places that follow."""
    following, bits = 0, 8 * word_size - 1
    for word in words:
        if word % 2 == 0:
            yield word
            following = word + word_size
        else:
            yield from (following + bit * word_size for bit in range(bits) if word >> (bit + 1) & 1)
            following += bits * word_size
