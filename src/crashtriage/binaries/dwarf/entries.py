"""The tree of debugging entries, across the units of a file."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from crashtriage.binaries.dwarf import encoding as dw
from crashtriage.binaries.dwarf.encoding import Abbreviation, read_form, uleb
from crashtriage.binaries.dwarf.unit import Sections, Unit

_LONGEST_REFERENCE_CHAIN = 8


class Units:
    """The units of one file, each opened when it is first asked for. `Unit` explains the arguments."""

    def __init__(self, sections: Sections, skeleton: Unit | None = None, shared: "Units | None" = None) -> None:
        self.sections = sections
        self._skeleton = skeleton
        self.shared = shared
        self._opened: dict[int, Unit] = {}
        self._loaded: Unit | None = None

    @cached_property
    def offsets(self) -> list[int]:
        data, offsets, position = self.sections.contents(".debug_info"), [], 0
        while position + 4 < len(data):
            offsets.append(position)
            position = dw.unit_length(data, position)[1]
        return offsets

    def at(self, offset: int) -> Unit:
        if offset not in self._opened:
            shared = self.shared.sections if self.shared else None
            self._opened[offset] = Unit(self.sections, offset, self._skeleton, shared)
        return self._opened[offset]

    def holding(self, position: int) -> Unit:
        """The unit in which a position of .debug_info lies."""
        return self.at(self.offsets[bisect_right(self.offsets, position) - 1])

    def type_by_signature(self, signature: int) -> "Entry | None":
        unit, position = self._type_units.get(signature, (None, 0))
        return Entry(self, unit, position) if unit else None

    @cached_property
    def _type_units(self) -> dict[int, tuple[Unit, int]]:
        units = map(self.at, self.offsets)
        return {unit.type_signature[0]: (unit, unit.type_signature[1]) for unit in units if unit.type_signature}

    def load_only(self, unit: Unit) -> None:
        """A C++ unit has megabytes, and a long run visits hundreds of them."""
        if unit is not self._loaded:
            if self._loaded:
                self._loaded.unload()
            self._loaded = unit
            unit.load()


class Entry:
    """One debugging entry. `position` counts from the start of its unit."""

    def __init__(self, units: Units, unit: Unit, position: int) -> None:
        self.units = units
        self.unit = unit
        self.position = position
        abbreviation, self.attributes, self._end = unit.entry(position)
        self.tag = abbreviation.tag
        self._has_children = abbreviation.has_children

    def number(self, attribute: int) -> int | None:
        return self.attributes[attribute][1] if attribute in self.attributes else None

    def referenced(self, attribute: int) -> "Entry | None":
        """None also for an entry in a file that was not found, or in the .debug_types of DWARF 4."""
        unit = self.unit
        form, value = self.attributes.get(attribute, (0, 0))
        if form == dw.FORM_REF_SIG8:
            return self.units.type_by_signature(value)
        if form in dw.FORMS_SHARED_REFERENCE and (shared := self.units.shared):
            unit = shared.holding(value)
            return Entry(shared, unit, value - unit.offset)
        target = unit.reference(self.attributes.get(attribute))
        if target is None:
            return None
        if not unit.offset <= target < unit.offset + unit.size:
            unit = self.units.holding(target)
        return Entry(self.units, unit, target - unit.offset)

    def lineage(self) -> Iterator["Entry"]:
        """Itself, and then the entries that it completes: an inlined copy's original, a definition's declaration."""
        entry: Entry | None = self
        for _ in range(_LONGEST_REFERENCE_CHAIN):
            if entry is None:
                return
            yield entry
            entry = entry.referenced(dw.AT_SPECIFICATION) or entry.referenced(dw.AT_ABSTRACT_ORIGIN)

    def _string(self, *attributes: int) -> str | None:
        found = (entry.unit.string(entry.attributes.get(name)) for entry in self.lineage() for name in attributes)
        return next(filter(None, found), None)

    @cached_property
    def name(self) -> str | None:
        return self._string(dw.AT_NAME)

    @cached_property
    def linkage_name(self) -> str | None:
        return self._string(dw.AT_LINKAGE_NAME, dw.AT_MIPS_LINKAGE_NAME)

    @cached_property
    def type(self) -> "Entry | None":
        holder = next((entry for entry in self.lineage() if dw.AT_TYPE in entry.attributes), None)
        kind = holder.referenced(dw.AT_TYPE) if holder else None
        return (kind and kind.referenced(dw.AT_SIGNATURE)) or kind

    @cached_property
    def ranges(self) -> list[range]:
        return [range(low, high) for low, high in self.unit.ranges(self.attributes)]

    def block(self, attribute: int) -> bytes | None:
        """The bytes of an attribute that is an expression. None if it is missing, or of another form."""
        form, start = self.attributes.get(attribute, (0, 0))
        if form not in dw.BLOCK_LENGTH_SIZES:
            return None
        data = self.unit.data
        code, position = uleb(data, self.position)
        for name, form, _ in self.unit.abbreviations[code].attributes:
            position = read_form(data, position, form, self.unit.sizes)[1]
            if name == attribute:
                break
        return bytes(data[start:position])

    def children(self, tags: frozenset[int]) -> list["Entry"]:
        """Those of these tags."""
        if not self._has_children:
            return []
        found, depth = [], 0
        for start, abbreviation, is_entered in _walk(self.unit, self._end, keep=-1):
            if abbreviation is None:
                if not depth:
                    break
                depth -= 1
                continue
            if not depth and abbreviation.tag in tags:
                found.append(Entry(self.units, self.unit, start))
            depth += is_entered
        return found

    @property
    def is_real(self) -> bool:
        """An entry does begin here. A search of the bytes also finds data that only looks like one."""
        return self._parents is not None

    @cached_property
    def _parents(self) -> list[int] | None:
        return _parents(self.unit, self.position)

    @cached_property
    def qualified_name(self) -> str | None:
        """With the namespaces and classes around it."""
        *_, declared = self.lineage()
        around = (Entry(self.units, declared.unit, start) for start in declared._parents or ())
        names = [entry.name for entry in around if entry.tag == dw.TAG_NAMESPACE or entry.tag in dw.TAGS_COMPOUND]
        return self.name and "::".join([*filter(None, names), self.name])


def _parents(unit: Unit, position: int) -> list[int] | None:
    """The positions of the entries around one, outermost first. None if no entry begins at that position."""
    around: list[int] = []
    for start, abbreviation, is_entered in _walk(unit, unit.first_entry, keep=position):
        if start >= position:
            return around if start == position else None
        if abbreviation is None:
            del around[-1:]
        elif is_entered:
            around.append(start)
    return None


def _walk(unit: Unit, position: int, keep: int) -> Iterator[tuple[int, Abbreviation | None, bool]]:
    """Each entry's position and abbreviation, and whether its children follow. The end of such children has None.

    Where an entry says how far its children reach, they are jumped over, unless the position `keep` is among them.
    """
    data, sizes, abbreviations = unit.data, unit.sizes, unit.abbreviations
    while position < unit.size:
        start = position
        code = data[position]
        position += 1
        if not code:
            yield start, None, False
            continue
        if code >= 0x80:
            code, position = uleb(data, start)
        abbreviation = abbreviations[code]
        for fixed, form in abbreviation.steps:
            position = read_form(data, position + fixed, form, sizes)[1]
        position += abbreviation.tail
        is_entered = abbreviation.has_children
        if abbreviation.ends_in_sibling:
            sibling = int.from_bytes(data[position - 4 : position], "little")
            if sibling > position and not start < keep < sibling:
                position, is_entered = sibling, False
        yield start, abbreviation, is_entered
