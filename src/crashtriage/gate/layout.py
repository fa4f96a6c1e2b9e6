"""Where a library's functions and code lie."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise

from crashtriage.binaries.image import Image
from crashtriage.isa.calls import code_address, decoder_of
from crashtriage.isa.decoder import Decoder, decoder_for

# Most compilers fill the room between x86 functions with int3. After 0xcd, those bytes are the constant that divides
# by ten.
_padding = re.compile(rb"\xcc(?:(?<=\xc3.)|(?<![\xcc\xcd].)\xcc)\xcc*+")
_FUNCTION_ALIGNMENT = 16


class Layout:
    """Cuts the code into pieces: the functions, and the gaps between them that no table describes."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self._ends = {function.start: function.stop for function in image.described_functions()}
        self._ends |= {symbol.address: symbol.address + symbol.size for symbol in image.symbols() if symbol.size}
        # Only as much of each as the file really holds.
        self.sections = [(code.start, _end_in_file(image, code)) for code in image.code_ranges()]
        self.code_bytes = sum(end - start for start, end in self.sections)
        self._is_thumb: dict[int, bool] = {}
        section_edges = (edge for section in self.sections for edge in section)
        self.edges = sorted({*self._ends, *self._ends.values(), *image.function_starts, *section_edges})
        if image.arch in ("x86", "x86_64"):
            self.add_starts(list(self._starts_after_padding()))

    def add_starts(self, starts: Iterable[int]) -> None:
        """Cuts the gaps at these addresses."""
        new = set(starts).difference(self.edges)
        if inside := [start for start in new if self.holds(start) and not self.is_described(start)]:
            self.edges = sorted(self.edges + inside)

    def note_pointers(self, pointers: Iterable[int]) -> None:
        """On 32-bit ARM, a pointer to a function tells whether it is Thumb code, which otherwise has to be guessed."""
        if self.image.arch == "arm":
            self._is_thumb |= {pointer & ~1: bool(pointer & 1) for pointer in pointers}

    def holds(self, address: int) -> bool:
        return any(start <= address < end for start, end in self.sections)

    def function_at(self, address: int) -> range:
        """The piece that holds the address. Empty outside the code."""
        index = bisect_right(self.edges, address)
        if 0 < index < len(self.edges):
            return range(self.edges[index - 1], self.edges[index])
        return range(address, address)

    def rest_of_function(self, address: int) -> range:
        return range(address, self.function_at(address).stop)

    def pieces(self) -> Iterator[tuple[int, int]]:
        for start, end in sorted(self.sections):
            yield from pairwise(self.edges[bisect_left(self.edges, start) : bisect_right(self.edges, end)])

    def gaps(self) -> Iterator[tuple[int, int]]:
        """The pieces that no table describes."""
        return (piece for piece in self.pieces() if self._ends.get(piece[0], 0) <= piece[0])

    def edges_in(self, code: range) -> list[int]:
        return self.edges[bisect_left(self.edges, code.start) : bisect_left(self.edges, code.stop)]

    def is_described(self, address: int) -> bool:
        """Whether a symbol or an unwind table says that the address is in a function."""
        start = self.function_at(address).start
        return address < self._ends.get(start, start)

    def entries_in(self, piece: range) -> list[int]:
        """The addresses at which the loader, or a user of the library, enters the piece."""
        return self.entries[bisect_left(self.entries, piece.start) : bisect_left(self.entries, piece.stop)]

    def decoder_at(self, address: int) -> Decoder:
        function = self.function_at(address)
        is_unmarked = function.start in self._is_thumb and not self.image.symbol_at(address)
        if is_unmarked and not self.image.region_at(address):
            decoder = decoder_for("thumb" if self._is_thumb[function.start] else "arm")
        else:
            decoder = decoder_of(self.image, function, address)
        assert decoder is not None
        return decoder

    @cached_property
    def entries(self) -> list[int]:
        """In order, the entries that no table may describe: constructors, the entry point, exports without a size."""
        image = self.image
        pointers = [*image.constructors(), image.entry_point() or 0]
        pointers += [export.address for export in image.exports().values() if not export.size]
        return sorted(code_address(image, pointer) for pointer in pointers)

    def _starts_after_padding(self) -> Iterator[int]:
        for start, end in self.gaps():
            if end - start > 2 * _FUNCTION_ALIGNMENT:
                ends = (start + found.end() for found in _padding.finditer(self.image.read(start, end - start)))
                yield from (address for address in ends if address % _FUNCTION_ALIGNMENT == 0)


def _end_in_file(image: Image, code: range) -> int:
    """A file may be cut off, and a damaged header can give a section any size."""
    for segment in image.segments:
        if 0 <= code.start - segment.address < segment.size:
            held = range(code.start, min(code.stop, segment.address + segment.size, code.start + (1 << 40)))
            return code.start + bisect_left(held, True, key=lambda address: not image.read(address, 1))
    return code.start
