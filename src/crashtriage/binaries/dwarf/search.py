"""Finds entries by name.

Few files have an index of names, and to walk every unit would take minutes. But an entry begins with its
abbreviation's code and, a fixed distance on, its name. So the bytes are searched, and each hit is then checked.
"""

import re
from collections.abc import Iterator
from itertools import islice

from crashtriage.binaries.dwarf import encoding as dw
from crashtriage.binaries.dwarf.entries import Entry, parents
from crashtriage.binaries.dwarf.unit import Unit
from crashtriage.binaries.window import occurrences

# A linker keeps a short name as the tail of a longer one, so any place where it stands may be the one that is used.
_MOST_SPELLINGS = 200
_MOST_BYTES_SEARCHED = 64 << 20


def entries_named(name: str, tags: frozenset[int], near: Entry, *, everywhere: bool) -> Iterator[Entry]:
    """Those of the unit of `near` first. A hit may be other data that looks like an entry, so ask `is_real` last."""
    units = near.units
    offsets = _string_offsets(name, near)
    others = (units.at(offset) for offset in units.offsets if offset != near.unit.offset) if everywhere else ()
    searched = 0
    for unit in (each for some in ([near.unit], others) for each in some):
        indexes = _string_indexes(unit, offsets)
        if indexes == []:
            continue
        data = bytes(unit.data[:])
        spellings = {dw.FORM_STRING: [name.encode() + b"\0"]} if indexes is None else {}
        spellings[dw.FORM_STRP] = [offset.to_bytes(unit.offset_size, "little") for offset in offsets]
        for form, size in dw.FORMS_STRX_SIZES.items():
            spellings[form] = [index.to_bytes(size, "little") for index in indexes or () if index >> 8 * size == 0]
        if indexes or any(spelling in data for some in spellings.values() for spelling in some):
            for pattern in _patterns(unit, tags, spellings):
                yield from (Entry(units, unit, hit.start()) for hit in re.finditer(pattern, data, re.DOTALL))
        searched += len(data)
        if searched > _MOST_BYTES_SEARCHED:
            return


def is_real(entry: Entry) -> bool:
    return parents(entry.unit, entry.position) is not None


def _string_offsets(name: str, near: Entry) -> list[int]:
    """Where the name is in .debug_str. Linkers merge equal strings, so an entry of that name shows the one place."""
    if near.name == name and dw.AT_NAME in near.attributes:
        offset = near.unit.string_offset(near.attributes[dw.AT_NAME])
        return [] if offset is None else [offset]
    strings = near.units.elf.contents(".debug_str")
    return list(islice(occurrences(strings, name.encode() + b"\0"), _MOST_SPELLINGS))


def _string_indexes(unit: Unit, offsets: list[int]) -> list[int] | None:
    """The numbers by which the unit refers to these strings. None for a unit that does not number its strings."""
    if dw.AT_STR_OFFSETS_BASE not in unit.root:
        return None
    section, base, size = (
        unit.elf.contents(".debug_str_offsets"),
        unit.root[dw.AT_STR_OFFSETS_BASE][1],
        unit.offset_size,
    )
    table = bytes(section[base : dw.unit_length(section, max(base - 2 * size, 0))[1]])
    found = (at for offset in offsets for at in occurrences(table, offset.to_bytes(size, "little")))
    return [at // size for at in found if at % size == 0]


def _patterns(unit: Unit, tags: frozenset[int], spellings: dict[int, list[bytes]]) -> Iterator[bytes]:
    """One for each abbreviation of these tags whose name lies at a fixed distance."""
    for code, abbreviation in unit.abbreviations.whole().items():
        if abbreviation.tag not in tags:
            continue
        distance = 0
        for attribute, form, _ in abbreviation.attributes:
            if attribute == dw.AT_NAME and spellings.get(form):
                opening = bytes([code]) if code < 0x80 else bytes([code & 0x7F | 0x80, code >> 7 & 0x7F])
                yield re.escape(opening) + b"(?=.{%d}(?:%b))" % (distance, b"|".join(map(re.escape, spellings[form])))
            if attribute == dw.AT_NAME or form not in unit.sizes:
                break
            distance += unit.sizes[form]
