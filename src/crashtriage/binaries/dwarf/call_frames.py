"""The entries of .eh_frame and .debug_frame (DWARF 5, section 6.4; the LSB's "Exception Frames")."""

from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from crashtriage.binaries.dwarf.encoding import Cursor, unit_length
from crashtriage.binaries.dwarf.frame_programs import Prologue, Row, row_at
from crashtriage.binaries.dwarf.unit import is_live
from crashtriage.binaries.window import Data
from crashtriage.integers import signed
from crashtriage.model.registers import RegisterFile

_ULEB, _SLEB, _SIGNED, _FROM_ITSELF = 0x01, 0x09, 0x08, 0x10
_POINTER_SIZES = {0x02: 2, 0x03: 4, 0x04: 8}
_LONGEST_ENTRY_BYTES = 1 << 20


class _Common(NamedTuple):
    """A CIE: what the entries of many functions share."""

    prologue: Prologue
    pointer_encoding: int
    has_augmentation_data: bool


class _Function(NamedTuple):
    """An FDE."""

    code: range
    common: _Common
    program: bytes


class CallFrames:
    """One section. `address` is where .eh_frame is loaded, and None for .debug_frame."""

    def __init__(self, data: Data, address: int | None, registers: RegisterFile) -> None:
        self._data = data
        self._address = address
        self._registers = registers
        self._commons: dict[int, _Common] = {}

    def rule_at(self, address: int, position: int | None = None) -> Row | None:
        """`position` is that of the function's entry, where an index gives it. Otherwise all entries are read."""
        if position is None:
            index = bisect_right(self._starts, (address + 1,))
            position = self._starts[index - 1][1] if index else None
        function = None if position is None else self._function(position)
        if not function or address not in function.code:
            return None
        return row_at(function.common.prologue, function.program, address - function.code.start, self._registers)

    @cached_property
    def _starts(self) -> list[tuple[int, int]]:
        """Each function's address, and the position of its entry."""
        starts, position = [], 0
        while position + 4 < len(self._data):
            start, end, _ = unit_length(self._data, position)
            if start == end and self._address is not None:
                break
            if start < end and (function := self._function(position)) and is_live(function.code.start):
                starts.append((function.code.start, position))
            position = end
        return sorted(starts)

    def _entry(self, position: int) -> tuple[Cursor, int, int | None]:
        """A cursor behind the entry's id, where its bytes start, and the position of its CIE unless it is one."""
        start, end, offset_size = unit_length(self._data, position)
        cursor = Cursor(bytes(self._data[start : min(end, start + _LONGEST_ENTRY_BYTES)]), 0)
        link = cursor.integer(offset_size)
        if self._address is None:
            return cursor, start, None if signed(link, 8 * offset_size) == -1 else link
        if link > start:
            raise ValueError("an entry refers to a place before its section")
        return cursor, start, start - link if link else None

    def _function(self, position: int) -> _Function | None:
        cursor, start, common_position = self._entry(position)
        if common_position is None:
            return None
        if common_position not in self._commons:
            self._commons[common_position] = self._common(common_position)
        common = self._commons[common_position]
        origin = (self._address or 0) + start + cursor.position if common.pointer_encoding & _FROM_ITSELF else 0
        low = origin + self._number(cursor, common.pointer_encoding)
        size = self._number(cursor, common.pointer_encoding)
        if common.has_augmentation_data:
            cursor.take(cursor.uleb())
        return _Function(range(low, low + size), common, cursor.take(len(cursor.data)))

    def _common(self, position: int) -> _Common:
        cursor, _, _ = self._entry(position)
        version = cursor.integer(1)
        augmentation = bytes(iter(lambda: cursor.integer(1), 0)).decode("latin-1")
        if version >= 4:
            cursor.take(2)  # The sizes of an address and of a segment selector.
        code_factor, data_factor = cursor.uleb(), cursor.sleb()
        return_column = cursor.integer(1) if version == 1 else cursor.uleb()
        has_data, pointer_encoding = augmentation.startswith("z"), 0
        arguments = Cursor(cursor.take(cursor.uleb()) if has_data else b"", 0)
        for letter in augmentation:
            if letter == "R":
                pointer_encoding = arguments.integer(1)
            elif letter == "L":
                arguments.integer(1)
            elif letter == "P":
                self._number(arguments, arguments.integer(1))
        program = cursor.take(len(cursor.data))
        prologue = Prologue(code_factor, data_factor, return_column, "S" in augmentation, program)
        return _Common(prologue, pointer_encoding, has_data)

    def _number(self, cursor: Cursor, encoding: int) -> int:
        form = encoding & 0x0F
        if form in (_ULEB, _SLEB):
            return cursor.uleb() if form == _ULEB else cursor.sleb()
        size = _POINTER_SIZES.get(form & ~_SIGNED, self._registers.word_size)
        return signed(cursor.integer(size), 8 * size) if form & _SIGNED else cursor.integer(size)
