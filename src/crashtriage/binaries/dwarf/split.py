"""Split DWARF: a unit's entries lie in a .dwo file, or in a .dwp package of those (DWARF 5, section 7.3)."""

from collections.abc import Iterator

from crashtriage.binaries.dwarf import encoding as dw
from crashtriage.binaries.dwarf.unit import Unit
from crashtriage.binaries.elf.file import Elf, records
from crashtriage.binaries.window import Data, occurrences, part_of

# These hold addresses, which the linker had to fill in.
_KEPT_IN_THE_LIBRARY = (".debug_addr", ".debug_ranges")
# The columns of a package's index. Its first version, 2, goes with DWARF 4.
_COLUMNS = {1: ".debug_info", 3: ".debug_abbrev", 6: ".debug_str_offsets"}
_COLUMNS_BY_VERSION = {2: _COLUMNS | {5: ".debug_loc"}, 5: _COLUMNS | {5: ".debug_loclists", 8: ".debug_rnglists"}}
_INDEX_HEADER_BYTES = 16


class SplitSections:
    """The sections of one split unit, under their usual names. `parts` has its offset and size in each, in a .dwp."""

    def __init__(self, skeleton: Unit, file: Elf, parts: dict[str, tuple[int, int]]) -> None:
        self._skeleton = skeleton
        self._file = file
        self._parts = parts

    def contents(self, name: str) -> Data:
        if name in _KEPT_IN_THE_LIBRARY:
            return self._skeleton.sections.contents(name)
        data = self._file.contents(f"{name}.dwo")
        return part_of(data, *self._parts[name]) if name in self._parts else data


def split_sections(skeleton: Unit, library: Elf) -> Iterator[SplitSections]:
    """From each file that may hold the unit. A .dwo file can be of another build, so check the unit's id."""
    for package in library.companions(f"{library.name}.dwp", None):
        if parts := _parts_in(package, skeleton.split_id or 0):
            yield SplitSections(skeleton, package, parts)
    name = skeleton.string(skeleton.root.get(dw.AT_DWO_NAME) or skeleton.root.get(dw.AT_GNU_DWO_NAME)) or ""
    folder = skeleton.string(skeleton.root.get(dw.AT_COMP_DIR))
    for file in library.companions(name if name.startswith("/") or not folder else f"{folder}/{name}", None):
        yield SplitSections(skeleton, file, {})


def _parts_in(package: Elf, unit_id: int) -> dict[str, tuple[int, int]]:
    """The index has a list of ids, the row of each, the sections of its columns, and tables of offsets and sizes."""
    index = package.contents(".debug_cu_index")
    if len(index) < _INDEX_HEADER_BYTES:
        return {}
    ((version, columns, rows, slots),) = records("<IIII", index[:_INDEX_HEADER_BYTES])
    ids = part_of(index, _INDEX_HEADER_BYTES, 8 * slots)
    slot = next((at // 8 for at in occurrences(ids, unit_id.to_bytes(8, "little")) if at % 8 == 0), None)
    if slot is None:
        return {}
    row = dw.integer(index, _INDEX_HEADER_BYTES + 8 * slots + 4 * slot, 4)

    def line(number: int) -> list[int]:
        start = _INDEX_HEADER_BYTES + 12 * slots + 4 * columns * number
        return [value for (value,) in records("<I", index[start : start + 4 * columns])]

    names = _COLUMNS_BY_VERSION[version]
    cells = zip(line(0), line(row), line(rows + row), strict=True)
    return {names[column]: (offset, size) for column, offset, size in cells if column in names}
