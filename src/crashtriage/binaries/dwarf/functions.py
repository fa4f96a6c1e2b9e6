"""Finds the function that holds an address in a unit, and what was inlined into it there."""

from collections.abc import Iterator

from crashtriage.binaries.dwarf import encoding as dw
from crashtriage.binaries.dwarf.encoding import read_form, uleb
from crashtriage.binaries.dwarf.unit import Unit


class Functions:
    """Walks the unit only as far as the addresses asked for so far, and remembers what it has passed."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._passed: list[tuple[int, int, int]] = []
        # Few functions lie inside a type or another function (gcc's lambdas do), so the first walk jumps over those.
        self._walks = (self._walk(jump=True), self._walk(jump=False))

    def chain(self, address: int) -> list[int]:
        """The positions of the function, and then of each function that is inlined in the one before."""
        position = self.find(address)
        if position is None:
            return []
        abbreviation, _, children = self._unit.entry(position)
        return [position, *self._inlines(children, address)] if abbreviation.has_children else [position]

    def find(self, address: int) -> int | None:
        """The position of the function."""
        for low, high, position in self._passed:
            if low <= address < high:
                return position
        for walk in self._walks:
            for position in walk:
                ranges = self._unit.ranges(self._unit.entry(position)[1])
                self._passed += [(low, high, position) for low, high in ranges]
                if any(low <= address < high for low, high in ranges):
                    return position
        return None

    def _walk(self, jump: bool) -> Iterator[int]:
        """The position of each function that has code. This loop is where a look-up spends its time."""
        unit = self._unit
        data, sizes, abbreviations, end = unit.data, unit.sizes, unit.abbreviations, unit.size
        position = unit.first_entry
        while position < end:
            start = position
            code = data[position]
            position += 1
            if not code:
                continue
            if code >= 0x80:
                code, position = uleb(data, start)
            tag, _, _, has_code, steps, tail, ends_in_sibling = abbreviations[code]
            if has_code and tag == dw.TAG_SUBPROGRAM:
                # A paused walk must not keep the unit's bytes in memory.
                del data
                yield start
                data = unit.data
            for fixed, form in steps:
                position = read_form(data, position + fixed, form, sizes)[1]
            position += tail
            if ends_in_sibling and jump:
                position = max(position, int.from_bytes(data[position - 4 : position], "little"))

    def _inlines(self, position: int, address: int) -> Iterator[int]:
        unit = self._unit
        depth = 0  # below the innermost scope that holds the address
        outside = 0  # the depth at which a scope that does not hold it was entered
        while position < unit.size:
            if not unit.data[position]:
                if not depth:
                    return
                position += 1
                depth -= 1
                outside = outside if depth >= outside else 0
                continue
            start = position
            abbreviation, attributes, position = unit.entry(start)
            is_inline = abbreviation.tag == dw.TAG_INLINED_SUBROUTINE and not outside
            if is_inline and any(low <= address < high for low, high in unit.ranges(attributes)):
                yield start
                if not abbreviation.has_children:
                    return
                depth = 0
            elif abbreviation.has_children:
                # A block's ranges need not cover all that is inlined in it, so blocks are always entered.
                is_elsewhere = abbreviation.tag != dw.TAG_LEXICAL_BLOCK
                sibling = unit.reference(attributes.get(dw.AT_SIBLING))
                if is_elsewhere and sibling and sibling - unit.offset > position:
                    position = sibling - unit.offset
                else:
                    depth += 1
                    outside = outside or (depth if is_elsewhere else 0)
