"""The helpers of -moutline-atomics, which nearly every AArch64 library has. They test a flag of their own."""

from crashtriage.binaries.image import Image
from crashtriage.gate.library import Library
from crashtriage.isa.arm64.references import adrp_page

_CBZ_ON_W16_OR_W17, _CBZ_MASK = 0x34000010, 0xFF00001E
_LONGEST_SETTER = 256


def is_outline_atomic(image: Image, address: int) -> bool:
    """For an instruction of LSE. A helper loads the flag into w16 or w17, and branches on it just before."""
    return _word_at(image, address - 4) & _CBZ_MASK == _CBZ_ON_W16_OR_W17


def outline_atomics_functions(library: Library) -> set[int]:
    """The helpers, and the constructor that sets their flag. That asks about the CPU, but for no other code."""
    image, scan = library.image, library.scan
    if image.arch != "arm64":
        return set()
    atomics = (address for address, needs in zip(scan.addresses, scan.needs, strict=True) if needs == "lse")
    helper = next((address for address in atomics if is_outline_atomic(image, address)), None)
    if helper is None:
        return set()
    adrp, load = _word_at(image, helper - 12), _word_at(image, helper - 8)
    users = library.references.functions_using({adrp_page(adrp, helper - 12) + (load >> 10 & 0xFFF)}, set())
    return {start for start in users if len(library.layout.function_at(start)) <= _LONGEST_SETTER}


def _word_at(image: Image, address: int) -> int:
    return int.from_bytes(image.read(address, 4), "little")
