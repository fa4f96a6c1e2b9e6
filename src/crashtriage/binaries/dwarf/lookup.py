"""From an address to its unit, and there to its function, inlines, file and line."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from crashtriage.binaries.dwarf import encoding as dw
from crashtriage.binaries.dwarf.entries import Entry, Units
from crashtriage.binaries.dwarf.functions import Functions
from crashtriage.binaries.dwarf.lines import LineTable
from crashtriage.binaries.dwarf.unit import Unit, is_live
from crashtriage.binaries.elf.file import Elf, records
from crashtriage.integers import align_up
from crashtriage.model import Location

if TYPE_CHECKING:
    from crashtriage.binaries.dwarf.types import Types
    from crashtriage.binaries.source import Function


class Dwarf:
    """The debug information of one file. `unsupported` names a form of it that has been met and cannot be read."""

    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        self._units = Units(elf)
        self._functions: dict[int, Functions] = {}
        self._lines: dict[int, LineTable | None] = {}
        self.unsupported = "names that dwz moved to another file" if elf.has(".gnu_debugaltlink") else None

    def locations(self, address: int) -> list[Location]:
        """Innermost first, with mangled names. Each but the first has the place of the call that was inlined."""
        for unit, functions in self._units_holding(address):
            if unit.offset not in self._lines:
                self._lines[unit.offset] = LineTable(unit) if dw.AT_STMT_LIST in unit.root else None
            lines = self._lines[unit.offset]
            chain = [Entry(self._units, unit, position) for position in functions.chain(address)]
            starts = [code.start for code in chain[0].ranges if address in code] if chain else []
            file, line = lines.place(address, next(iter(starts), None)) if lines else (None, None)
            found = []
            for entry in reversed(chain):
                found.append(Location(entry.linkage_name or entry.name, file, line))
                call_file = entry.number(dw.AT_CALL_FILE)
                file = lines.file(call_file) if lines and call_file is not None else None
                line = entry.number(dw.AT_CALL_LINE) or None
            if found or file:
                return found or [Location(None, file, line)]
        return []

    def function_at(self, address: int) -> "Function | None":
        from crashtriage.binaries.dwarf.variables import DwarfFunction

        for unit, functions in self._units_holding(address):
            if (position := functions.find(address)) is not None:
                return DwarfFunction(self._types, Entry(self._units, unit, position))
        return None

    @cached_property
    def _types(self) -> "Types":
        from crashtriage.binaries.dwarf.types import Types

        return Types()

    def _units_holding(self, address: int) -> Iterator[tuple[Unit, Functions]]:
        """Each is loaded when it is given."""
        for offset in self._offsets_holding(address):
            unit = self._units.at(offset)
            self._units.load_only(unit)
            if unit.is_split:
                self.unsupported = "split DWARF"
            if offset not in self._functions:
                self._functions[offset] = Functions(unit)
            yield unit, self._functions[offset]

    def _offsets_holding(self, address: int) -> Iterator[int]:
        yield from _holding(self._listed_ranges, address)
        yield from _holding(self._root_ranges, address)

    @cached_property
    def _listed_ranges(self) -> list[tuple[int, int, int]]:
        data, ranges, position = self._elf.contents(".debug_aranges")[:], [], 0
        while position + 4 < len(data):
            start, end, offset_size = dw.unit_length(data, position)
            unit, pair = dw.integer(data, start + 2, offset_size), 2 * data[start + 2 + offset_size]
            if pair not in (8, 16):
                raise ValueError(".debug_aranges is damaged")
            # The pairs of an address and a size are aligned from the start of their set.
            first = position + align_up(start + 4 + offset_size - position, pair)
            pairs = records("<QQ" if pair == 16 else "<II", data[first:end])
            ranges += [(low, low + size, unit) for low, size in pairs if is_live(low) and size]
            position = end
        return sorted(ranges)

    @cached_property
    def _root_ranges(self) -> list[tuple[int, int, int]]:
        """clang writes no .debug_aranges, and in a file from several compilers it lists only some units."""
        listed = {unit for _, _, unit in self._listed_ranges}
        units = (self._units.at(offset) for offset in self._units.offsets if offset not in listed)
        return sorted((low, high, unit.offset) for unit in units for low, high in unit.ranges(unit.root))


def _holding(ranges: list[tuple[int, int, int]], address: int) -> list[int]:
    """An inline function that many units define is in all their ranges, but was kept from the first."""
    index = bisect_right(ranges, (address + 1,))
    first = bisect_right(ranges, ranges[index - 1][:1]) if index else 0
    return sorted({unit for _, high, unit in ranges[max(first - 8, 0) : index] if address < high})
