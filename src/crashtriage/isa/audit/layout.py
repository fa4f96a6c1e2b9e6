"""Where a library's functions and code lie."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise

from crashtriage.symbols import unwind
from crashtriage.symbols.library import Library


class Layout:
    def __init__(self, library: Library) -> None:
        self.library = library
        image = library.image
        ranges = library.guarded(image, "unwind table", lambda: unwind.described_ranges(image)) or []
        self.symbols = symbols = (
            library.guarded(image, "symbol table", lambda: [s for table in library.tables for s in table]) or []
        )
        self._ends = dict(ranges) | {symbol.address: symbol.address + symbol.size for symbol in symbols if symbol.size}
        self._regions = [region for table in library.tables for region in table.regions]
        self.sections = [(start, start + len(library.code(start, size))) for start, size in image.code_ranges]
        edges = (edge for section in self.sections for edge in section)
        self.starts = sorted({*self._ends, *self._ends.values(), *library.function_starts, *edges})

    def function_at(self, address: int) -> tuple[int, int]:
        """The bounds of the function or, for code that no table describes, of the gap that holds it."""
        index = bisect_right(self.starts, address)
        return (self.starts[index - 1], self.starts[index]) if 0 < index < len(self.starts) else (address, address)

    def pieces(self) -> Iterator[tuple[int, int]]:
        for start, end in pairwise(self.starts):
            if any(low <= start and end <= high for low, high in self.sections):
                yield start, end

    def region_at(self, address: int) -> str | None:
        """What ARM's mapping symbols say is here: "a", "t", "x" or "d"."""
        index = bisect_right(self._regions, (address, "~"))
        return self._regions[index - 1][1] if index else None

    def is_described(self, address: int) -> bool:
        start = self.function_at(address)[0]
        return address < self._ends.get(start, start)
