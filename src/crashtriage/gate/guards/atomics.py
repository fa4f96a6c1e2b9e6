"""The helpers of -moutline-atomics, which nearly every AArch64 library has. They test a flag of their own."""

from crashtriage.binaries.image import Image
from crashtriage.gate.library import Library
from crashtriage.integers import words_in
from crashtriage.isa.arm64.references import adrp_page

_CBZ_ON_W16_OR_W17, _CBZ_MASK = 0x34000010, 0xFF00001E
_LOAD_EXCLUSIVE, _LOAD_EXCLUSIVE_MASK = 0x085F7C00, 0x3FFF7C00
_COMPARE_OR_TEST_AND_BRANCH, _BRANCH = 0x1A, 0x05
_LONGEST_SETTER, _LONGEST_SEARCHED, _NEAR_WORDS = 256, 1 << 16, 8


def is_outline_atomic(image: Image, address: int) -> bool:
    """For an instruction of LSE. A helper loads the flag into w16 or w17, and branches on it just before."""
    return _word_at(image, address - 4) & _CBZ_MASK == _CBZ_ON_W16_OR_W17


def has_both_kinds_of_atomics(library: Library, address: int) -> bool:
    """For an instruction of LSE. A compiler that may use those never emits the old loops, unless to choose, as Go does.

    Hand-written assembly can put such a loop into any function, so this one must also follow a branch closely.
    """
    function = library.layout.function_at(address)
    words = words_in(library.image.read(function.start, min(len(function), _LONGEST_SEARCHED)), 4)
    if not any(word & _LOAD_EXCLUSIVE_MASK == _LOAD_EXCLUSIVE for word in words):
        return False
    before = words_in(library.image.read(address - 4 * _NEAR_WORDS, 4 * _NEAR_WORDS), 4)
    return any(word >> 25 & 0x3E == _COMPARE_OR_TEST_AND_BRANCH or word >> 26 == _BRANCH for word in before)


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
