"""The addresses that 32-bit ARM code computes and calls, read from its bits.

An address takes two steps: its distance is put in a register, from a pool or by `movw` and `movt`, and the pc is added.
"""

import struct
from collections.abc import Callable, Iterator

from crashtriage.integers import align_down, signed
from crashtriage.isa.references import Reference

_ARGUMENTS = 4

WordAt = Callable[[int], int]


def thumb_references(code: bytes, start: int, word_at: WordAt) -> Iterator[Reference]:
    halves = [*struct.unpack_from(f"<{len(code) // 2}H", code), 0]
    distances: dict[int, int] = {}
    index = 0
    while index < len(halves) - 1:
        site, first, second = start + 2 * index, halves[index], halves[index + 1]
        index += 2 if first >= 0xE800 else 1
        pool = align_down(site + 4, 4)
        if first >> 11 == 0b01001:  # ldr rN, [pc, #offset]
            distances[first >> 8 & 7] = word_at(pool + 4 * (first & 0xFF))
        elif first & 0xFF7F == 0xF85F:  # ldr.w
            distances[second >> 12] = word_at(pool + (second & 0xFFF) * (1 if first & 0x80 else -1))
        elif first & 0xFB70 == 0xF240 and second < 0x8000:  # movw, movt
            half = (first & 15) << 12 | (first >> 10 & 1) << 11 | (second >> 12) << 8 | second & 0xFF
            _set_half(distances, second >> 8 & 15, half, is_upper=bool(first & 0x80))
        elif first & 0xFF78 == 0x4478:  # add rN, pc
            register = first >> 4 & 8 | first & 7
            if register in distances:
                yield _sum(site, site + 4 + distances.pop(register), register)
        elif first >> 11 == 0b11110 and second >= 0x8000 and second & 0x5000:  # bl, blx, b.w
            yield Reference(site, _thumb_target(site, first, second), is_call=True)


def arm_references(code: bytes, start: int, word_at: WordAt) -> Iterator[Reference]:
    distances: dict[int, int] = {}
    for index, word in enumerate(struct.unpack_from(f"<{len(code) // 4}I", code)):
        site, register = start + 4 * index, word >> 12 & 15
        if word >> 16 & 0xF7F == 0x51F:  # ldr rN, [pc, #offset]
            distances[register] = word_at(site + 8 + (word & 0xFFF) * (1 if word >> 23 & 1 else -1))
        elif word >> 20 & 0xFB == 0x30:  # movw, movt
            _set_half(distances, register, (word >> 16 & 15) << 12 | word & 0xFFF, is_upper=bool(word >> 22 & 1))
        elif word & 0x0FFF0FF0 == 0x008F0000 and word & 15 in distances:  # add rN, pc, rM
            yield _sum(site, site + 8 + distances.pop(word & 15), register)
        elif word >> 25 & 7 == 0b101:  # b, bl, blx
            yield Reference(site, site + 8 + 4 * signed(word, 24), is_call=True)


def _set_half(distances: dict[int, int], register: int, half: int, *, is_upper: bool) -> None:
    distances[register] = distances.get(register, 0) & 0xFFFF | half << 16 if is_upper else half


def _sum(site: int, address: int, register: int) -> Reference:
    return Reference(site, address % (1 << 32), argument=register if register < _ARGUMENTS else None)


def _thumb_target(site: int, first: int, second: int) -> int:
    """Two bits of the distance are stored as whether they equal its sign. blx leads to A32 code, which is aligned."""
    sign = first >> 10 & 1
    high = sign << 2 | (second >> 13 & 1 == sign) << 1 | (second >> 11 & 1 == sign)
    target = site + 4 + signed(high << 22 | (first & 0x3FF) << 12 | (second & 0x7FF) << 1, 25)
    return target if second & 0x1000 else align_down(target, 4)
