"""A unit's line table (DWARF 5, section 6.2)."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from crashtriage.binaries.dwarf import encoding as dw
from crashtriage.binaries.dwarf.encoding import integer, sleb, uleb
from crashtriage.binaries.dwarf.unit import Unit, is_live
from crashtriage.integers import signed

_PATH, _DIRECTORY_INDEX = 1, 2
_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN, _CONST_ADD_PC, _FIXED_ADVANCE_PC = 1, 2, 3, 4, 5, 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2
_absolute = re.compile(r"/|[A-Za-z]:[\\/]|\\\\")

_Name = tuple[tuple[int, int], int]  # the path's form and value, and its directory


class _Sequence(NamedTuple):
    addresses: list[int]
    places: list[tuple[int, int]]
    end: int


class LineTable:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        section = unit.sections.contents(".debug_line")
        start, end, offset_size = dw.unit_length(section, unit.root[dw.AT_STMT_LIST][1])
        self._data = data = section[start:end]
        position, self._end = 0, len(data)
        self._version = integer(data, position, 2)
        position += 4 if self._version >= 5 else 2
        self._program = position + offset_size + integer(data, position, offset_size)
        position += offset_size
        self._instruction_size = data[position]
        position += 3 if self._version >= 4 else 2
        self._line_base = signed(data[position], 8)
        self._line_range, self._opcode_base = data[position + 1], data[position + 2]
        if not self._line_range or not self._opcode_base:
            raise ValueError("a line table's header is damaged")
        self._operand_counts = bytes(data[position + 2 : position + 2 + self._opcode_base])
        position += 2 + self._opcode_base
        sizes = dw.form_sizes(self._version, unit.address_size, offset_size)
        self._directories, position = self._names(position, sizes, are_files=False)
        self._files, _ = self._names(position, sizes, are_files=True)
        self._passed: list[_Sequence] = []
        self._rest = self._sequences(self._program)

    def file(self, index: int) -> str | None:
        """The path of a file in the table, as absolute as the table can make it."""
        # Before version 5, files count from 1, and directory 0 is the unit's own and is not in the table.
        first = 0 if self._version >= 5 else 1
        if not 0 <= index - first < len(self._files):
            return None
        name, directory = self._files[index - first]
        parts = [self._unit.string(name, self._data)]
        if 0 <= directory - first < len(self._directories):
            parts.append(self._unit.string(self._directories[directory - first][0], self._data))
        if directory or first:
            parts.append(self._unit.string(self._unit.root.get(dw.AT_COMP_DIR)))
        path = ""
        for part in filter(None, parts):
            path = f"{part.removesuffix('/')}/{path}" if path else part
            if _absolute.match(path):
                break
        return path or None

    def place(self, address: int, function_start: int | None) -> tuple[str | None, int | None]:
        """The file and the line of an address."""
        for sequences in (self._passed, self._sequence_from(function_start), self._rest):
            for addresses, places, end in sequences:
                if addresses[0] <= address < end:
                    file, line = places[bisect_right(addresses, address) - 1]
                    return self.file(file), line or None
        return None, None

    def _sequence_from(self, address: int | None) -> Iterator[_Sequence]:
        """A function in its own section has its own sequence, which a search finds without running the rest."""
        size = self._unit.address_size
        if address is not None and address >> 8 * size == 0:
            opening = bytes((0, size + 1, _SET_ADDRESS)) + address.to_bytes(size, "little")
            program = bytes(self._data[self._program : self._end])
            found = program.find(opening)
            # Opcodes that set the file and the column may stand between the end of the last sequence and the address.
            start = program.rfind(bytes((0, 1, _END_SEQUENCE)), max(found - 16, 0), max(found, 0))
            if start >= 0 and (sequence := next(self._sequences(self._program + start + 3), None)):
                yield sequence

    def _names(self, position: int, sizes: dict[int, int], are_files: bool) -> tuple[list[_Name], int]:
        data = self._data
        names: list[_Name] = []
        if self._version < 5:
            while data[position]:
                start, position = dw.read_form(data, position, dw.FORM_STRING, sizes)
                directory = 0
                if are_files:
                    directory, position = uleb(data, position)
                    position = uleb(data, uleb(data, position)[1])[1]
                names.append(((dw.FORM_STRING, start), directory))
            return names, position + 1
        layout, columns, position = [], data[position], position + 1
        for _ in range(columns):
            content, position = uleb(data, position)
            form, position = uleb(data, position)
            layout.append((content, form))
        count, position = uleb(data, position)
        for _ in range(min(count, self._end - position)):
            row = {}
            for content, form in layout:
                value, position = dw.read_form(data, position, form, sizes)
                row[content] = (form, value)
            names.append((row[_PATH], row.get(_DIRECTORY_INDEX, (0, 0))[1]))
        return names, position

    def _sequences(self, position: int) -> Iterator[_Sequence]:
        data, end, step = self._data, self._end, self._instruction_size
        base, line_base, line_range = self._opcode_base, self._line_base, self._line_range
        address, file, line = 0, 1, 1
        addresses: list[int] = []
        places: list[tuple[int, int]] = []
        while position < end:
            opcode = data[position]
            position += 1
            if opcode >= base:
                address += (opcode - base) // line_range * step
                line += line_base + (opcode - base) % line_range
                addresses.append(address)
                places.append((file, line))
            elif opcode == _SET_COLUMN and data[position] < 0x80:
                position += 1
            elif opcode == _COPY:
                addresses.append(address)
                places.append((file, line))
            elif opcode == _ADVANCE_LINE:
                change, position = sleb(data, position)
                line += change
            elif opcode == _SET_FILE:
                file, position = uleb(data, position)
            elif opcode == _ADVANCE_PC:
                change, position = uleb(data, position)
                address += change * step
            elif opcode == _CONST_ADD_PC:
                address += (255 - base) // line_range * step
            elif opcode == _FIXED_ADVANCE_PC:
                address += integer(data, position, 2)
                position += 2
            elif opcode:
                for _ in range(self._operand_counts[opcode]):
                    position = uleb(data, position)[1]
            else:
                length, position = uleb(data, position)
                if data[position] == _SET_ADDRESS:
                    address = integer(data, position + 1, min(length - 1, 8))
                elif data[position] == _END_SEQUENCE:
                    if addresses and is_live(addresses[0]):
                        self._passed.append(_Sequence(addresses, places, address))
                        yield self._passed[-1]
                    address, file, line, addresses, places = 0, 1, 1, [], []
                position += length
