"""DWARF's numbers, forms and abbreviations (DWARF 5, chapter 7)."""

from typing import NamedTuple

from crashtriage.binaries.window import Data

TAG_INLINED_SUBROUTINE, TAG_SUBPROGRAM, TAG_LEXICAL_BLOCK = 0x1D, 0x2E, 0x0B
TAG_FORMAL_PARAMETER, TAG_MEMBER, TAG_VARIABLE, TAG_NAMESPACE = 0x05, 0x0D, 0x34, 0x39
# A class, a struct and a union.
TAGS_COMPOUND = frozenset({0x02, 0x13, 0x17})
AT_SIBLING, AT_NAME, AT_STMT_LIST, AT_LOW_PC, AT_HIGH_PC, AT_COMP_DIR = 0x01, 0x03, 0x10, 0x11, 0x12, 0x1B
AT_ABSTRACT_ORIGIN, AT_SPECIFICATION, AT_RANGES, AT_CALL_FILE, AT_CALL_LINE = 0x31, 0x47, 0x55, 0x58, 0x59
AT_LINKAGE_NAME, AT_STR_OFFSETS_BASE, AT_ADDR_BASE, AT_RNGLISTS_BASE, AT_DWO_NAME = 0x6E, 0x72, 0x73, 0x74, 0x76
AT_LOCATION, AT_BYTE_SIZE, AT_BIT_SIZE, AT_LANGUAGE, AT_UPPER_BOUND, AT_COUNT = 0x02, 0x0B, 0x0D, 0x13, 0x2F, 0x37
AT_DATA_MEMBER_LOCATION, AT_DECLARATION, AT_FRAME_BASE, AT_TYPE, AT_VTABLE_ELEM_LOCATION = 0x38, 0x3C, 0x40, 0x49, 0x4D
AT_SIGNATURE, AT_LOCLISTS_BASE, AT_MIPS_LINKAGE_NAME, AT_GNU_DWO_NAME = 0x69, 0x8C, 0x2007, 0x2130
AT_GNU_DWO_ID, AT_GNU_RANGES_BASE, AT_GNU_ADDR_BASE = 0x2131, 0x2132, 0x2133
LANGUAGES_C = frozenset({0x01, 0x02, 0x0C, 0x1D, 0x2C, 0x3E})
# With C++, Objective-C and Objective-C++.
LANGUAGES_C_FAMILY = LANGUAGES_C | {0x04, 0x10, 0x11, 0x19, 0x1A, 0x21, 0x2A, 0x2B, 0x3A}

FORM_ADDR, FORM_STRING, FORM_SDATA, FORM_STRP, FORM_REF_ADDR, FORM_REF4 = 0x01, 0x08, 0x0D, 0x0E, 0x10, 0x13
FORM_LINE_STRP, FORM_REF_SIG8, FORM_IMPLICIT_CONST, FORM_LOCLISTX, FORM_RNGLISTX = 0x1F, 0x20, 0x21, 0x22, 0x23
FORMS_STRX_SIZES = {0x25: 1, 0x26: 2, 0x27: 3, 0x28: 4}
FORMS_STRX = frozenset({0x1A, 0x1F02, *FORMS_STRX_SIZES})
# These point into the file that dwz has moved common entries and strings to.
FORMS_SHARED_REFERENCE, FORMS_SHARED_STRING = frozenset({0x1C, 0x24, 0x1F20}), frozenset({0x1D, 0x1F21})
FORMS_CONSTANT = frozenset({0x05, 0x06, 0x07, 0x0B, 0x0D, 0x0F, 0x21})
FORMS_ADDRX = frozenset({0x1B, 0x29, 0x2A, 0x2B, 0x2C, 0x1F01})
FORMS_UNIT_REFERENCE = frozenset({0x11, 0x12, 0x13, 0x14, 0x15})

_FIXED_SIZES = {
    0x05: 2, 0x06: 4, 0x07: 8, 0x0B: 1, 0x0C: 1, 0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8, 0x19: 0, 0x1C: 4, 0x1E: 16,
    0x20: 8, 0x21: 0, 0x24: 8, 0x25: 1, 0x26: 2, 0x27: 3, 0x28: 4, 0x29: 1, 0x2A: 2, 0x2B: 3, 0x2C: 4,
}  # fmt: skip
_OFFSET_FORMS = (0x0E, 0x10, 0x17, 0x1D, 0x1F, 0x1F20, 0x1F21)
_LEB_FORMS = frozenset({0x0F, 0x15, 0x1A, 0x1B, 0x22, 0x23, 0x1F01, 0x1F02})
BLOCK_LENGTH_SIZES = {0x0A: 1, 0x03: 2, 0x04: 4, 0x09: 0, 0x18: 0}
_LONGEST_LEB_BITS = 128
# Room for every attribute that DWARF defines, several times over.
_LONGEST_ABBREVIATION_BYTES = 2048


def uleb(data: Data, position: int) -> tuple[int, int]:
    """An unsigned LEB128 number, and the position after it."""
    value = data[position]
    if value < 0x80:
        return value, position + 1
    value &= 0x7F
    for shift in range(7, _LONGEST_LEB_BITS, 7):
        position += 1
        value |= (data[position] & 0x7F) << shift
        if data[position] < 0x80:
            return value, position + 1
    raise ValueError("a number does not end")


def sleb(data: Data, position: int) -> tuple[int, int]:
    """A signed one."""
    value, end = uleb(data, position)
    return value - (1 << 7 * (end - position)) if data[end - 1] & 0x40 else value, end


def integer(data: Data, position: int, size: int) -> int:
    if position + size > len(data):
        raise ValueError("a number lies outside its section")
    return int.from_bytes(data[position : position + size], "little")


class Cursor:
    """Reads one value after another."""

    def __init__(self, data: Data, position: int) -> None:
        self.data = data
        self.position = position

    def uleb(self) -> int:
        value, self.position = uleb(self.data, self.position)
        return value

    def sleb(self) -> int:
        value, self.position = sleb(self.data, self.position)
        return value

    def integer(self, size: int) -> int:
        self.position += size
        return integer(self.data, self.position - size, size)

    def take(self, size: int) -> bytes:
        self.position += size
        return bytes(self.data[self.position - size : self.position])


def unit_length(data: Data, position: int) -> tuple[int, int, int]:
    """Where a unit's content begins, where it ends, and the size of its offsets."""
    length, start, offset_size = integer(data, position, 4), position + 4, 4
    if length == 0xFFFFFFFF:
        length, start, offset_size = integer(data, start, 8), position + 12, 8
    if start + length > len(data):
        raise ValueError("a unit is longer than its section")
    return start, start + length, offset_size


def form_sizes(version: int, address_size: int, offset_size: int) -> dict[int, int]:
    """The size of each form whose size is fixed within a unit."""
    sizes = _FIXED_SIZES | dict.fromkeys(_OFFSET_FORMS, offset_size) | {FORM_ADDR: address_size}
    return sizes | {FORM_REF_ADDR: address_size} if version == 2 else sizes


def read_form(data: Data, position: int, form: int, sizes: dict[int, int]) -> tuple[int, int]:
    """The value and the position after it. The value of a string or a block is its position."""
    if (size := sizes.get(form)) is not None:
        return int.from_bytes(data[position : position + size], "little"), position + size
    if form in _LEB_FORMS:
        return uleb(data, position)
    if form == FORM_STRING:
        end = position
        while data[end]:
            end += 1
        return position, end + 1
    if form == FORM_SDATA:
        return sleb(data, position)
    if (size := BLOCK_LENGTH_SIZES.get(form)) is None:
        raise ValueError(f"unknown form {form:#x}")
    length, start = (integer(data, position, size), position + size) if size else uleb(data, position)
    return start, start + length


class Abbreviation(NamedTuple):
    tag: int
    has_children: bool
    attributes: list[tuple[int, int, int]]  # name, form, implicit constant
    has_code: bool
    # To pass over an entry: for each attribute of varying size, the fixed bytes before it and its form; then the rest.
    steps: list[tuple[int, int]]
    tail: int
    ends_in_sibling: bool


class Abbreviations(dict[int, Abbreviation]):
    """One unit's table, parsed only as far as the codes that are asked for."""

    def __init__(self, data: Data, position: int, sizes: dict[int, int]) -> None:
        self._data = data
        self._position = position
        self._sizes = sizes

    def whole(self) -> "Abbreviations":
        """The table, with all of it parsed. Its codes count up from 1."""
        while self._data[self._position]:
            self[max(self, default=0) + 1]
        return self

    def __missing__(self, wanted: int) -> Abbreviation:
        sizes = self._sizes
        while wanted not in self:
            data = self._data[self._position : self._position + _LONGEST_ABBREVIATION_BYTES]
            code, position = uleb(data, 0)
            if not code:
                raise ValueError(f"no abbreviation {wanted}")
            tag, position = uleb(data, position)
            has_children, position = bool(data[position]), position + 1
            attributes, steps, fixed, has_code = [], [], 0, False
            while True:
                name, position = uleb(data, position)
                form, position = uleb(data, position)
                if not name:
                    break
                constant = 0
                if form == FORM_IMPLICIT_CONST:
                    constant, position = sleb(data, position)
                attributes.append((name, form, constant))
                has_code = has_code or name in (AT_LOW_PC, AT_RANGES)
                if form in sizes:
                    fixed += sizes[form]
                else:
                    steps.append((fixed, form))
                    fixed = 0
            ends_in_sibling = bool(attributes) and attributes[-1][:2] == (AT_SIBLING, FORM_REF4)
            self[code] = Abbreviation(tag, has_children, attributes, has_code, steps, fixed, ends_in_sibling)
            self._position += position
        return self[wanted]
