"""Finds the code that refers to a piece of data, without decoding all of it."""

import re
import struct
from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from crashtriage.gate.layout import Layout
from crashtriage.gate.taken_addresses import MOST_BYTES_AFTER_ADRP, completions_of_adrp, slots_in_pool
from crashtriage.integers import align_down
from crashtriage.isa.arm64.references import adrp_page
from crashtriage.isa.uses import references_in

_CHUNK_BYTES = 4 << 20
_PAGE = 1 << 12
# Each costs a search of the library's data.
_MOST_POINTED_TO = 32
# On x86, the addresses that share all but their two low bytes are searched for at once.
_X86_BLOCK = 1 << 16
# An immediate may follow the displacement, which counts from the end of the instruction.
_X86_IMMEDIATE_BYTES = (0, 1, 2, 4)
_FROM_RIP, _MODRM_MASK = 0x05, 0xC7
_ADR, _ADRP, _ADR_MASK = 0x10, 0x90, 0x9F
_ANCHOR_BYTES = 128

Found = Iterator[tuple[int, int]]  # target, site


class References:
    """Bytes that only look like a reference give one too."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._image = layout.image
        self._block_bytes = {"arm64": _PAGE, "arm": 1 << 32}.get(self._image.arch or "", _X86_BLOCK)
        self._sites_by_block: dict[int, dict[int, list[int]]] = {}

    def functions_using(self, variables: set[int], parts: set[int]) -> set[int]:
        """The starts of those that name a variable, a slot or a pointer that leads to one, or a byte of its `parts`."""
        if self._image.arch == "x86_64":
            parts = {address - size for address in parts for size in _X86_IMMEDIATE_BYTES}
        elif self._image.arch == "arm":
            # Only the anchor from which a variable is reached is seen there.
            parts = {align_down(address, 4) - back for address in parts for back in range(0, _ANCHOR_BYTES, 4)}
        wanted = variables.union(parts, *map(self._image.places_holding, sorted(variables)[:_MOST_POINTED_TO]))
        sites = (site for address in wanted for site in self._sites_by_target(address).get(address, ()))
        return {self._layout.function_at(site).start for site in sites}

    def _sites_by_target(self, address: int) -> dict[int, list[int]]:
        """For the block that holds the address."""
        block = align_down(address, self._block_bytes)
        if block not in self._sites_by_block:
            search = {"arm64": self._on_arm64, "arm": self._on_arm}.get(self._image.arch or "", self._on_x86)
            sites = self._sites_by_block[block] = defaultdict(list)
            for target, site in search(block):
                sites[target].append(site)
        return self._sites_by_block[block]

    def _chunks(self) -> Iterator[tuple[int, bytes]]:
        for section_start, end in self._layout.sections:
            for start in range(section_start, end, _CHUNK_BYTES):
                yield start, self._image.read(start, min(end - start, _CHUNK_BYTES))

    def _on_arm(self, block: int) -> Found:
        for start, end in self._layout.pieces():
            yield from ((slot, start) for slot in slots_in_pool(self._image, range(start, end)))
            yield from (
                (each.target, each.site) for each in references_in(self._image, range(start, end)) if not each.is_call
            )

    def _on_x86(self, block: int) -> Found:
        """Within a stretch of code, all distances to the block have one of a few pairs of upper bytes."""
        image = self._image
        for start, code in self._chunks():
            if image.is_fixed or image.arch == "x86":
                # Position-independent 32-bit code counts from the GOT.
                origin = 0 if image.is_fixed else image.slot_table_address()
                for position, value in _words_near(code, range(len(code)), block - origin, _X86_BLOCK):
                    yield origin + value, start + position
            # A distance counts from its own end, and each window holds those that end within one block.
            for low in range(-((start + 4) % _X86_BLOCK), len(code), _X86_BLOCK) if image.arch == "x86_64" else ():
                least = block - (start + low + 4 + _X86_BLOCK)
                window = range(max(low, 1), low + _X86_BLOCK)
                for position, distance in _words_near(code, window, least, 2 * _X86_BLOCK):
                    if code[position - 1] & _MODRM_MASK == _FROM_RIP:
                        yield start + position + 4 + distance, start + position

    def _on_arm64(self, page: int) -> Found:
        start, code = 0, b""
        for site in self._adrps_by_page.get(page, ()):
            # Most functions load from the GOT's page, so one read serves many of them.
            if not 0 <= site - start <= len(code) - MOST_BYTES_AFTER_ADRP:
                start, code = site, self._image.read(site, 8 * MOST_BYTES_AFTER_ADRP)
            end = min(self._layout.function_at(site).stop, site + MOST_BYTES_AFTER_ADRP)
            for address in completions_of_adrp(code[site - start : end - start], site):
                yield address, site
        yield from ((target, site) for target, site in self._adrs if align_down(target, _PAGE) == page)

    @cached_property
    def _adrps_by_page(self) -> dict[int, list[int]]:
        found = defaultdict(list)
        for site, word in self._words_with_top(_ADRP):
            # adrp_page, without the calls: a large library has a million of these.
            pages = ((word >> 3 & 0xFFFFC) | word >> 29 & 3) - (word >> 3 & 0x100000)
            found[((site >> 12) + pages) << 12].append(site)
        return found

    @cached_property
    def _adrs(self) -> list[tuple[int, int]]:
        """The target and the site of each. It counts in bytes where `adrp` counts in pages."""
        return [(site + adrp_page(word, 0) // _PAGE, site) for site, word in self._words_with_top(_ADR)]

    def _words_with_top(self, opcode: int) -> Iterator[tuple[int, int]]:
        """The site and the word of each instruction whose top byte is that, but for two bits of its distance."""
        is_wanted = bytes(top & _ADR_MASK == opcode for top in range(256))
        for start, code in self._chunks():
            words, wanted = array("I", code[: align_down(len(code), 4)]), code[3::4].translate(is_wanted)
            for found in re.finditer(b"\x01", wanted):
                yield start + 4 * found.start(), words[found.start()]


def _words_near(code: bytes, positions: range, least: int, spread: int) -> Iterator[tuple[int, int]]:
    """The position and the value of each 32-bit word that lies in that range of values, and of some beside it."""
    for upper in range(least >> 16, ((least + spread - 1) >> 16) + 1):
        # For two bytes, this is several times faster than `bytes.find`.
        search = re.compile(re.escape(struct.pack("<H", upper & 0xFFFF))).search
        position = positions.start - 1
        while found := search(code, position + 3, positions.stop + 3):
            position = found.start() - 2
            yield position, int.from_bytes(code[position : position + 4], "little", signed=True)
