"""One compilation unit: its entries, and the strings, addresses and ranges that their attributes point to."""

from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

from crashtriage.binaries.dwarf import encoding as dw
from crashtriage.binaries.dwarf.encoding import Abbreviation, integer, uleb
from crashtriage.binaries.elf.file import c_string
from crashtriage.binaries.window import Data, part_of

Attributes = dict[int, tuple[int, int]]  # name to form and raw value
Range = tuple[int, int]
_Item = tuple[int, int, bytes]  # of a list: a range of code and, in a list of locations, an expression

_UNITS_WITH_ID = (4, 5)  # a skeleton, and the split unit that it stands for
_TYPE_UNITS = (2, 6)
_DEFAULT_LOCATION = 5
_INHERITED = (dw.AT_ADDR_BASE, dw.AT_LOW_PC, dw.AT_GNU_RANGES_BASE)


class Sections(Protocol):
    def contents(self, name: str) -> Data:
        """Empty if there is no such section."""


class Unit:
    """Positions count from the unit's start, which is at `offset` in .debug_info.

    A split unit has a `skeleton` in the library itself. `shared` has what dwz has moved to another file.
    """

    def __init__(
        self, sections: Sections, offset: int, skeleton: "Unit | None" = None, shared: Sections | None = None
    ) -> None:
        self.sections = sections
        self.offset = offset
        self.skeleton = skeleton
        self._shared = shared
        self._id_in_header: int | None = None
        section = sections.contents(".debug_info")
        content, end, self.offset_size = dw.unit_length(section, offset)
        position, self.size = content - offset, end - offset
        self.data = self._in_file = data = part_of(section, offset, self.size)
        self.version = integer(data, position, 2)
        if not 2 <= self.version <= 5:
            raise ValueError(f"DWARF version {self.version} is not known")
        # For a unit that describes one type, the number by which others refer to it, and the type's position.
        self.type_signature: tuple[int, int] | None = None
        if self.version == 5:
            kind, self.address_size = data[position + 2], data[position + 3]
            abbreviations = integer(data, position + 4, self.offset_size)
            extras = 8 + self.offset_size if kind in _TYPE_UNITS else 8 if kind in _UNITS_WITH_ID else 0
            self.first_entry = position + 4 + self.offset_size + extras
            if kind in _UNITS_WITH_ID:
                self._id_in_header = integer(data, self.first_entry - extras, 8)
            if kind in _TYPE_UNITS:
                cursor = dw.Cursor(data, self.first_entry - extras)
                self.type_signature = cursor.integer(8), cursor.integer(self.offset_size)
        else:
            abbreviations = integer(data, position + 2, self.offset_size)
            self.address_size = data[position + 2 + self.offset_size]
            self.first_entry = position + 3 + self.offset_size
        if self.address_size not in (4, 8):
            raise ValueError(f"addresses of {self.address_size} bytes are not known")
        self.sizes = dw.form_sizes(self.version, self.address_size, self.offset_size)
        self.abbreviations = dw.Abbreviations(sections.contents(".debug_abbrev"), abbreviations, self.sizes)

    def load(self) -> None:
        """Reads the whole unit into memory, for a walk through many of its entries."""
        self.data = self._in_file[:]

    def unload(self) -> None:
        self.data = self._in_file

    @cached_property
    def root(self) -> Attributes:
        """The attributes of the first entry, with those that split DWARF takes for granted."""
        root = self.entry(self.first_entry)[1]
        if dw.AT_GNU_ADDR_BASE in root:
            root[dw.AT_ADDR_BASE] = root[dw.AT_GNU_ADDR_BASE]
        if not self.skeleton:
            return root
        # Its tables begin right behind their headers, and before DWARF 5 they have none.
        header = 2 * self.offset_size if self.version == 5 else 0
        bases = {dw.AT_STR_OFFSETS_BASE: header, dw.AT_RNGLISTS_BASE: header + 4, dw.AT_LOCLISTS_BASE: header + 4}
        inherited = {name: value for name, value in self.skeleton.root.items() if name in _INHERITED}
        return root | {name: (0, base) for name, base in bases.items()} | inherited

    @property
    def is_skeleton(self) -> bool:
        return not self.skeleton and (dw.AT_DWO_NAME in self.root or dw.AT_GNU_DWO_NAME in self.root)

    @property
    def split_id(self) -> int | None:
        """What a skeleton and its split unit have in common."""
        return self.root[dw.AT_GNU_DWO_ID][1] if dw.AT_GNU_DWO_ID in self.root else self._id_in_header

    def entry(self, position: int) -> tuple[Abbreviation, Attributes, int]:
        """The entry at a position, and the position after it."""
        code, position = uleb(self.data, position)
        abbreviation = self.abbreviations[code]
        attributes = {}
        for name, form, constant in abbreviation.attributes:
            value, position = dw.read_form(self.data, position, form, self.sizes)
            attributes[name] = (form, constant or value)
        return abbreviation, attributes, position

    def string(self, attribute: tuple[int, int] | None, data: Data | None = None) -> str | None:
        """None also for a string in a file that was not found. `data` is where an inline string lies."""
        form, value = attribute or (0, 0)
        if form == dw.FORM_STRING:
            return c_string(self.data if data is None else data, value)
        if form == dw.FORM_LINE_STRP:
            return c_string(self.sections.contents(".debug_line_str"), value)
        if form in dw.FORMS_SHARED_STRING:
            return c_string(self._shared.contents(".debug_str"), value) if self._shared else None
        offset = self.string_offset((form, value))
        return None if offset is None else c_string(self.sections.contents(".debug_str"), offset)

    def string_offset(self, attribute: tuple[int, int]) -> int | None:
        """Where a string is in .debug_str, if it is there."""
        form, value = attribute
        if form in dw.FORMS_STRX:
            return self._table_item(".debug_str_offsets", dw.AT_STR_OFFSETS_BASE, value, self.offset_size)
        return value if form == dw.FORM_STRP else None

    def reference(self, attribute: tuple[int, int] | None) -> int | None:
        """The position in .debug_info of the entry that an attribute refers to."""
        form, value = attribute or (0, 0)
        if form in dw.FORMS_UNIT_REFERENCE:
            return self.offset + value
        return value if form == dw.FORM_REF_ADDR else None

    def ranges(self, attributes: Attributes) -> list[Range]:
        """The addresses of an entry's code."""
        if dw.AT_RANGES in attributes:
            form, value = attributes[dw.AT_RANGES]
            if form == dw.FORM_RNGLISTX:
                value = self._listed_position(".debug_rnglists", dw.AT_RNGLISTS_BASE, value)
            elif self.skeleton and dw.AT_GNU_RANGES_BASE in self.root:
                value += self.root[dw.AT_GNU_RANGES_BASE][1]
            items = (
                self._list(".debug_rnglists", value) if self.version == 5 else self._old_list(".debug_ranges", value)
            )
            found = [(low, high) for low, high, _ in items]
        elif dw.AT_LOW_PC in attributes and dw.AT_HIGH_PC in attributes:
            low, (form, high) = self._address(attributes[dw.AT_LOW_PC]), attributes[dw.AT_HIGH_PC]
            is_address = form == dw.FORM_ADDR or form in dw.FORMS_ADDRX
            found = [(low, self._address((form, high)) if is_address else low + high)]
        else:
            return []
        return [(low, high) for low, high in found if is_live(low) and low < high]

    @cached_property
    def _base_address(self) -> int:
        return self._address(self.root[dw.AT_LOW_PC]) if dw.AT_LOW_PC in self.root else 0

    def _address(self, attribute: tuple[int, int]) -> int:
        return self.indexed_address(attribute[1]) if attribute[0] in dw.FORMS_ADDRX else attribute[1]

    def indexed_address(self, index: int) -> int:
        return self._table_item(".debug_addr", dw.AT_ADDR_BASE, index, self.address_size)

    def _table_item(self, section: str, base: int, index: int, size: int) -> int:
        return integer(self.sections.contents(section), self.root[base][1] + index * size, size)

    def location_list(self, attribute: tuple[int, int]) -> list[_Item]:
        """The ranges of code in which a variable has a place, each with the expression for that place."""
        form, position = attribute
        if self.version < 5:
            return list(self._old_split_list(position) if self.skeleton else self._old_list(".debug_loc", position))
        if form == dw.FORM_LOCLISTX:
            position = self._listed_position(".debug_loclists", dw.AT_LOCLISTS_BASE, position)
        return list(self._list(".debug_loclists", position))

    def _listed_position(self, section: str, base: int, index: int) -> int:
        return self.root[base][1] + self._table_item(section, base, index, self.offset_size)

    def _old_list(self, section: str, position: int) -> Iterator[_Item]:
        cursor, size, base = dw.Cursor(self.sections.contents(section), position), self.address_size, self._base_address
        while True:
            low, high = cursor.integer(size), cursor.integer(size)
            if low == (1 << 8 * size) - 1:
                base = high
            elif low or high:
                yield base + low, base + high, cursor.take(cursor.integer(2)) if section == ".debug_loc" else b""
            else:
                return

    def _old_split_list(self, position: int) -> Iterator[_Item]:
        """Each item has the index of its start, and then the index of its end (kind 2) or its length (kind 3)."""
        cursor = dw.Cursor(self.sections.contents(".debug_loc"), position)
        while (kind := cursor.integer(1)) in (2, 3):
            low = self.indexed_address(cursor.uleb())
            high = self.indexed_address(cursor.uleb()) if kind == 2 else low + cursor.integer(4)
            yield low, high, cursor.take(cursor.integer(2))

    def _list(self, section: str, position: int) -> Iterator[_Item]:
        cursor, size, base = dw.Cursor(self.sections.contents(section), position), self.address_size, self._base_address
        has_expressions = section == ".debug_loclists"
        while kind := cursor.integer(1):
            # Lists of locations have one more kind, the default, and number the later kinds one higher.
            if has_expressions and kind >= _DEFAULT_LOCATION:
                kind = 0 if kind == _DEFAULT_LOCATION else kind - 1
            match kind:
                case 0:
                    low = high = 0
                case 1 | 5:  # base_addressx, base_address
                    base = self.indexed_address(cursor.uleb()) if kind == 1 else cursor.integer(size)
                    continue
                case 2:  # startx_endx
                    low, high = self.indexed_address(cursor.uleb()), self.indexed_address(cursor.uleb())
                case 3 | 7:  # startx_length, start_length
                    low = self.indexed_address(cursor.uleb()) if kind == 3 else cursor.integer(size)
                    high = low + cursor.uleb()
                case 4:  # offset_pair
                    low, high = base + cursor.uleb(), base + cursor.uleb()
                    if not is_live(base) and base != self._base_address:
                        low = high = 0
                case 6:  # start_end
                    low, high = cursor.integer(size), cursor.integer(size)
                case _:
                    raise ValueError(f"unknown kind of range {kind}")
            yield low, high, cursor.take(cursor.uleb()) if has_expressions else b""


def is_live(address: int) -> bool:
    """Linkers leave the debug information of discarded code at address 0 or 1, where it overlaps real code."""
    return address > 1
