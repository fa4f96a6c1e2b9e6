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
    """The debug information of one file. `missing` names a file with a part of it, which was not found."""

    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        self._functions: dict[int, tuple[Units, Unit, Functions]] = {}
        self._lines: dict[int, LineTable | None] = {}
        self.missing: str | None = None

    def locations(self, address: int) -> list[Location]:
        """Innermost first, with mangled names. Each but the first has the place of the call that was inlined."""
        for units, unit, functions in self._units_holding(address):
            lines = self._line_table(unit.skeleton or unit)
            chain = [Entry(units, unit, position) for position in functions.chain(address)]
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

        for units, unit, functions in self._units_holding(address):
            if (position := functions.find(address)) is not None:
                return DwarfFunction(self._types, Entry(units, unit, position))
        return None

    @cached_property
    def _types(self) -> "Types":
        from crashtriage.binaries.dwarf.types import Types

        return Types()

    def _line_table(self, unit: Unit) -> LineTable | None:
        if unit.offset not in self._lines:
            self._lines[unit.offset] = LineTable(unit) if dw.AT_STMT_LIST in unit.root else None
        return self._lines[unit.offset]

    @cached_property
    def _units(self) -> Units:
        if not (link := _link_to_shared_file(self._elf)):
            return Units(self._elf)
        path, build_id = link
        shared = next(
            (file for file in self._elf.companions(path, build_id) if file.build_id in (build_id, None)), None
        )
        if not shared:
            self.missing = f"the file to which dwz moved a part of its debug information ({path})"
        return Units(self._elf, shared=Units(shared) if shared else None)

    def _units_holding(self, address: int) -> Iterator[tuple[Units, Unit, Functions]]:
        """Each is loaded when it is given. A split unit is given in place of its skeleton."""
        for offset in self._offsets_holding(address):
            if offset not in self._functions:
                units, unit = self._units, self._units.at(offset)
                units, unit = self._split_unit(unit) if unit.is_skeleton else (units, unit)
                self._functions[offset] = units, unit, Functions(unit)
            self._units.load_only(self._functions[offset][1])
            yield self._functions[offset]

    def _split_unit(self, skeleton: Unit) -> tuple[Units, Unit]:
        """Failing that, the skeleton, which still has the lines."""
        from crashtriage.binaries.dwarf.split import split_sections

        for sections in split_sections(skeleton, self._elf):
            units = Units(sections, skeleton)
            for unit in map(units.at, units.offsets):
                if unit.split_id == skeleton.split_id:
                    return units, unit
        self.missing = "the .dwo or .dwp file of its split DWARF"
        return self._units, skeleton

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


def _link_to_shared_file(elf: Elf) -> tuple[str, str] | None:
    """The path and the id, in GNU's form or in that of DWARF 5, which has a header and the id's length."""
    if link := bytes(elf.contents(".gnu_debugaltlink")[:]):
        path, _, identity = link.partition(b"\0")
    elif link := bytes(elf.contents(".debug_sup")[3:]):
        path, _, counted_identity = link.partition(b"\0")
        identity = counted_identity[1:]
    else:
        return None
    return path.decode("utf-8", "replace"), identity.hex()


def _holding(ranges: list[tuple[int, int, int]], address: int) -> list[int]:
    """An inline function that many units define is in all their ranges, but was kept from the first."""
    index = bisect_right(ranges, (address + 1,))
    first = bisect_right(ranges, ranges[index - 1][:1]) if index else 0
    return sorted({unit for _, high, unit in ranges[max(first - 8, 0) : index] if address < high})
