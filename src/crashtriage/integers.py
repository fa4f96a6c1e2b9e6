"""Machine integers."""

import struct


def signed(value: int, bits: int) -> int:
    """The low `bits` of a value, read as two's complement."""
    value %= 1 << bits
    return value - (1 << bits) if value >> (bits - 1) else value


def words_in(data: bytes, word_size: int) -> list[int]:
    """As little-endian words of 4 or 8 bytes. One that is cut off at the end is left out."""
    return list(struct.unpack_from(f"<{len(data) // word_size}{'Q' if word_size == 8 else 'I'}", data))


def align_down(value: int, alignment: int) -> int:
    return value - value % alignment


def align_up(value: int, alignment: int) -> int:
    return align_down(value + alignment - 1, alignment)
