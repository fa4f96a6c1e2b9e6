"""Where a library's functions and code lie."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise

from crashtriage.binaries.image import Image
from crashtriage.isa.calls import decoder_of
from crashtriage.isa.decoder import Decoder


class Layout:
    """Cuts the code into pieces: the functions, and the gaps between them that no table describes."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self._ends = {function.start: function.stop for function in image.described_functions()}
        self._ends |= {symbol.address: symbol.address + symbol.size for symbol in image.symbols() if symbol.size}
        # Only as much of each as the file really holds.
        self.sections = [
            (code.start, code.start + len(image.read(code.start, code.stop - code.start)))
            for code in image.code_ranges()
        ]
        section_edges = (edge for section in self.sections for edge in section)
        self._edges = sorted({*self._ends, *self._ends.values(), *image.function_starts, *section_edges})

    def function_at(self, address: int) -> range:
        """The piece that holds the address. Empty outside the code."""
        index = bisect_right(self._edges, address)
        if 0 < index < len(self._edges):
            return range(self._edges[index - 1], self._edges[index])
        return range(address, address)

    def pieces(self) -> Iterator[tuple[int, int]]:
        for start, end in pairwise(self._edges):
            if any(low <= start and end <= high for low, high in self.sections):
                yield start, end

    def is_described(self, address: int) -> bool:
        """Whether a symbol or an unwind table says that the address is in a function."""
        start = self.function_at(address).start
        return address < self._ends.get(start, start)

    def decoder_at(self, address: int) -> Decoder:
        decoder = decoder_of(self.image, self.function_at(address), address)
        assert decoder is not None
        return decoder
