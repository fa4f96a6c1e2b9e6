"""Finds entries by name.

Few files have an index of names, and to walk every unit would take minutes. But an entry begins with its
abbreviation's code and, a fixed distance on, its name. So the bytes are searched, and each hit is then checked.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ahocorasick_rs import BytesAhoCorasick

from crashtriage.binaries.dwarf import encoding as dw
from crashtriage.binaries.dwarf.entries import Entry, Units
from crashtriage.binaries.dwarf.unit import Unit
from crashtriage.binaries.window import occurrences

# A linker keeps a short name as the tail of a longer one, so any place where it stands may be the one that is used.
_MOST_SPELLINGS = 200
_MOST_BYTES_SEARCHED = 64 << 20


def entries_named(name: str, tags: frozenset[int], near: Entry, *, everywhere: bool) -> Iterator[Entry]:
    """Those of the unit of `near` first. A hit may be other data that looks like an entry, so ask `is_real` last."""
    units, offsets = near.units, _string_offsets(name, near)
    shared_offsets = _occurrences_in_strings(name, units.shared) if units.shared else []
    others = (units.at(offset) for offset in units.offsets if offset != near.unit.offset) if everywhere else ()
    yield from _search(name, tags, units, chain([near.unit], others), offsets, shared_offsets)
    # dwz moves what several units have in common, such as a class or a function's declaration.
    if (shared := units.shared) and shared_offsets:
        yield from _search(name, tags, shared, map(shared.at, shared.offsets), shared_offsets, [])


def _search(
    name: str, tags: frozenset[int], units: Units, order: Iterable[Unit], offsets: list[int], shared_offsets: list[int]
) -> Iterator[Entry]:
    searched = 0
    for unit in order:
        indexes = _string_indexes(unit, offsets)
        if indexes == []:
            continue
        spellings = [] if indexes else [(dw.FORM_STRING, name.encode() + b"\0")]
        spellings += [(dw.FORM_STRP, offset.to_bytes(unit.offset_size, "little")) for offset in offsets]
        for form in dw.FORMS_SHARED_STRING:
            spellings += [(form, offset.to_bytes(unit.offset_size, "little")) for offset in shared_offsets]
        for form, size in dw.FORMS_STRX_SIZES.items():
            spellings += [(form, index.to_bytes(size, "little")) for index in indexes or () if index >> 8 * size == 0]
        yield from (Entry(units, unit, position) for position in _positions(unit, tags, spellings))
        searched += unit.size
        if searched > _MOST_BYTES_SEARCHED:
            return


def _string_offsets(name: str, near: Entry) -> list[int]:
    """Where the name is in .debug_str. Linkers merge equal strings, so an entry of that name shows the one place."""
    if near.name == name and dw.AT_NAME in near.attributes:
        offset = near.unit.string_offset(near.attributes[dw.AT_NAME])
        return [] if offset is None else [offset]
    return _occurrences_in_strings(name, near.units)


def _occurrences_in_strings(name: str, units: Units) -> list[int]:
    strings = units.sections.contents(".debug_str")
    return list(islice(occurrences(strings, name.encode() + b"\0"), _MOST_SPELLINGS))


def _string_indexes(unit: Unit, offsets: list[int]) -> list[int] | None:
    """The numbers by which the unit refers to these strings. None for a unit that does not number its strings."""
    if dw.AT_STR_OFFSETS_BASE not in unit.root:
        return None
    section, size = unit.sections.contents(".debug_str_offsets"), unit.offset_size
    base = unit.root[dw.AT_STR_OFFSETS_BASE][1]
    # Before DWARF 5 only a split unit has the table, which then has no header.
    end = dw.unit_length(section, max(base - 2 * size, 0))[1] if unit.version == 5 else len(section)
    table = bytes(section[base:end])
    found = (at for offset in offsets for at in occurrences(table, offset.to_bytes(size, "little")))
    return [at // size for at in found if at % size == 0]


def _positions(unit: Unit, tags: frozenset[int], spellings: list[tuple[int, bytes]]) -> Iterator[int]:
    """Where an entry of these tags may begin. Each spelling is a form, and the name's bytes in that form."""
    data = bytes(unit.data[:])
    hits = BytesAhoCorasick([spelling for _, spelling in spellings]).find_matches_as_indexes(data, overlapping=True)
    openings = _openings(unit, tags) if hits else {}
    for number, position, _ in hits:
        for (form, distance, size), codes in openings.items():
            start = position - distance - size
            if form == spellings[number][0] and start >= unit.first_entry and data[start : start + size] in codes:
                yield start


def _openings(unit: Unit, tags: frozenset[int]) -> dict[tuple[int, int, int], set[bytes]]:
    """The encoded codes of these tags' abbreviations: by the name's form, its distance, and the code's size."""
    openings = defaultdict(set)
    for code, abbreviation in unit.abbreviations.whole().items():
        encoded, distance = bytes([code] if code < 0x80 else [code & 0x7F | 0x80, code >> 7 & 0x7F]), 0
        for attribute, form, _ in abbreviation.attributes if abbreviation.tag in tags else ():
            if attribute == dw.AT_NAME:
                openings[form, distance, len(encoded)].add(encoded)
            if attribute == dw.AT_NAME or form not in unit.sizes:
                break
            distance += unit.sizes[form]
    return openings
