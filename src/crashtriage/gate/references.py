"""Finds the code that refers to a piece of data, without decoding all of it."""

import re
import struct
from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import compress

from crashtriage.gate.layout import Layout
from crashtriage.gate.taken_addresses import completions_of_adrp, slots_in_pool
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
_ADR_OR_ADRP = 0x10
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
        for target, site, is_page in self._pc_relative.get(page, ()):
            yield from (
                (address, site) for address in (completions_of_adrp(self._layout, site) if is_page else [target])
            )

    @cached_property
    def _pc_relative(self) -> dict[int, list[tuple[int, int, bool]]]:
        """By page: the target and the site of each `adr` and `adrp`, and whether it is the latter."""
        found = defaultdict(list)
        is_adr = bytes(top & 0x1F == _ADR_OR_ADRP for top in range(256))
        for start, code in self._chunks():
            words, wanted = array("I", code[: align_down(len(code), 4)]), code[3::4].translate(is_adr)
            for index in compress(range(len(words)), wanted):
                word, site = words[index], start + 4 * index
                target = adrp_page(word, site) if word >> 31 else site + (adrp_page(word, 0) >> 12)
                found[target & -_PAGE].append((target, site, bool(word >> 31)))
        return found


def _words_near(code: bytes, positions: range, least: int, spread: int) -> Iterator[tuple[int, int]]:
    """The position and the value of each 32-bit word that lies in that range of values, and of some beside it."""
    for upper in range(least >> 16, ((least + spread - 1) >> 16) + 1):
        # For two bytes, this is several times faster than `bytes.find`.
        search = re.compile(re.escape(struct.pack("<H", upper & 0xFFFF))).search
        position = positions.start - 1
        while found := search(code, position + 3, positions.stop + 3):
            position = found.start() - 2
            yield position, int.from_bytes(code[position : position + 4], "little", signed=True)
