"""A stopped process's memory, together with the binaries that it had loaded."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from crashtriage.binaries.image import Image
from crashtriage.dumps.memory import Words
from crashtriage.model import Crash
from crashtriage.model.memory import MemoryBlocks, Module, mapping_at, module_at
from crashtriage.model.registers import REGISTER_FILES

ImageOf = Callable[[Module], Image | None]
_ADDRESSES_KEPT = 1 << 16


class Place(NamedTuple):
    """An address in a module. `address` is the file's own."""

    module: Module
    image: Image | None
    address: int


class AddressSpace:
    def __init__(self, crash: Crash, image_of: ImageOf) -> None:
        self.arch = crash.arch or ""
        self.registers = REGISTER_FILES[self.arch]
        self.memory = Words(crash.memory or MemoryBlocks(), self.registers.word_size)
        self.modules = sorted(crash.modules, key=lambda module: module.start or 0)
        self.mappings = sorted(crash.mappings, key=lambda mapping: mapping.start)
        self.untagged = crash.untagged
        self._image_of = image_of
        self.mapping_at = lru_cache(_ADDRESSES_KEPT)(partial(mapping_at, self.mappings))
        self.place_of = lru_cache(_ADDRESSES_KEPT)(self._place_of)
        ends = [module.end or 0 for module in self.modules] + [mapping.end for mapping in self.mappings]
        highest = max(ends, default=1 << 48)
        # AArch64 signs a return address in the bits that addresses do not use. Android's have 39, and others 48.
        address_bits = (39 if highest <= 1 << 39 else 48) if self.arch == "arm64" else 8 * self.registers.word_size
        self._code_mask = (1 << address_bits) - (2 if self.arch == "arm" else 1)

    def code_address(self, pointer: int) -> int:
        """Without a signature, or the bit that marks Thumb code."""
        return pointer & self._code_mask

    def _place_of(self, address: int) -> Place | None:
        if not (module := module_at(self.modules, address)):
            return None
        start = module.start or 0
        if image := self._image_of(module):
            return Place(module, image, address - start + image.first_address)
        return Place(module, None, address - (start if module.bias is None else module.bias))

    def read(self, address: int, size: int) -> bytes:
        """A dump leaves out what the files hold, such as code and constants."""
        data = self.memory.read(address, size)
        place = None if data else self.place_of(address)
        return place.image.read(place.address, size) if place and place.image else data

    def may_be_code(self, address: int) -> bool:
        mapping = self.mapping_at(address)
        if mapping and mapping.permissions:
            return "x" in mapping.permissions
        place = self.place_of(address)
        return place is not None and (not place.image or place.image.holds_code_at(place.address))

    def symbol_at(self, address: int) -> str:
        """The function's name, still mangled. Empty if it is not known."""
        place = self.place_of(address)
        symbol = place.image.symbol_at(place.address) if place and place.image else None
        return symbol.name if symbol else ""
