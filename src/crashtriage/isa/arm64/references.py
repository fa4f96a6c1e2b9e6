"""The addresses that AArch64 code computes and calls, read from its bits."""

import struct
from collections.abc import Iterator

from crashtriage.integers import align_down, signed
from crashtriage.isa.references import Reference

_PAGE = 4096
_ADRP, _ADR, _ADR_MASK = 0x90, 0x10, 0x9F
_ADD_IMMEDIATE = 0x244
_B, _BL, _BLR = 0x05, 0x25, 0xD63F
# By an instruction's top byte, whether it may be one of those.
_MAY_MATTER = [
    top & 0x1F == _ADR or top >> 2 in (_B, _BL) or top in (_ADD_IMMEDIATE >> 2, _BLR >> 8) for top in range(256)
]
_FIRST_SAVED_REGISTER = 19
_ARGUMENTS = 8


def references(code: bytes, start: int) -> Iterator[Reference]:
    """An address takes two steps: `adrp` puts its page in a register, and an `add` does the rest."""
    pages: dict[int, int] = {}
    for index, (word,) in enumerate(struct.iter_unpack("<I", code[: align_down(len(code), 4)])):
        if not _MAY_MATTER[word >> 24] and word & 31 not in pages:
            continue
        site, target = start + 4 * index, word & 31
        argument = target if target < _ARGUMENTS else None
        if word >> 24 & _ADR_MASK == _ADRP:
            pages[target] = adrp_page(word, site)
        elif word >> 24 & _ADR_MASK == _ADR:
            yield Reference(site, site + _distance(word), argument=argument)
        elif word >> 26 in (_B, _BL) or word >> 16 == _BLR:
            if word >> 16 != _BLR:
                yield Reference(site, site + 4 * signed(word, 26), is_call=True)
            if word >> 26 != _B:
                pages = {register: page for register, page in pages.items() if register >= _FIRST_SAVED_REGISTER}
        elif pages:
            if word >> 22 == _ADD_IMMEDIATE and (page := pages.get(word >> 5 & 31)) is not None:
                yield Reference(site, page + (word >> 10 & 0xFFF), argument=argument)
            if target in pages and _writes_first_register(word):
                del pages[target]


def adrp_page(word: int, site: int) -> int:
    return align_down(site, _PAGE) + _distance(word) * _PAGE


def _distance(word: int) -> int:
    return signed((word >> 5 & 0x7FFFF) << 2 | word >> 29 & 3, 21)


def _writes_first_register(word: int) -> bool:
    """Whether its low five bits name a general register that it writes: it computes an integer, or loads one."""
    group = word >> 25 & 0xF
    return group in (0b1000, 0b1001, 0b0101, 0b1101) or (group in (0b0100, 0b1100) and bool(word >> 22 & 1))
