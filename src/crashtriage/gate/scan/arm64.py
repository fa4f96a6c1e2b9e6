"""Scans AArch64 code. Each distinct word is decoded at most once, and only if it can be more than baseline."""

from array import array
from functools import cache
from itertools import compress

from crashtriage.gate.layout import Layout
from crashtriage.gate.scan.result import ID_REGISTER, Progress, Scan
from crashtriage.integers import align_down, signed
from crashtriage.isa.arm64.decoder import Arm64
from crashtriage.isa.arm64.operation import Arm64Operation
from crashtriage.isa.decoder import Needs, needing
from crashtriage.isa.tables import table

_BYTES_AT_A_TIME = 1 << 19
# A list, since going through a range would make each number anew.
_INDEXES = list(range(_BYTES_AT_A_TIME // 4))
# A word's prefix is its top 11 bits.
_PREFIX_SHIFT = 21
# Bits 30 to 26 of b and bl; bits 31 to 26 of the system and branch-to-register group; the prefix of PAC's group.
_BRANCH, _SYSTEM_GROUP, _PAC_PREFIX = 0b00101, 0b110101, 0xDAC >> 1
_IS_BRANCH = bytes(top >> 2 & 31 == _BRANCH for top in range(256))
# Elsewhere the low ten bits name two registers, and these are any valid pair.
_REGISTER_BITS, _SOME_REGISTERS = 0x3FF, 0x42
# By bits 28 to 25, the top bytes of words that are no instruction. One in eight random words has one.
_IS_UNALLOCATED = bytes(top >> 1 & 15 in (0b0001, 0b0011) for top in range(256))
_BLOCK_BYTES, _MOST_UNALLOCATED_IN_CODE = 512, 8
# Of b and bl, only the latter has the top bit.
_FIRST_CALL = 1 << 31
_LARGEST_DISTANCE = 0x2000
_FOLLOWED_WORDS = 64
_NEAR_BRANCH_WORDS = 1 << 16
_decoder = Arm64()


def scan_sections(layout: Layout, progress: Progress) -> Scan:
    found = Scan()
    done = 0
    for section_start, end in layout.sections:
        for start in range(section_start, end - 3, _BYTES_AT_A_TIME):
            progress(done / layout.code_bytes)
            code = layout.image.read(start, align_down(min(end - start, _BYTES_AT_A_TIME), 4))
            data_blocks = _data_blocks(layout, start, code)
            _find_extensions(layout, found, start, code, data_blocks)
            _find_branches(found, start, code)
            found.unread_bytes += _BLOCK_BYTES * len(data_blocks)
            done += len(code)
    return found


def _data_blocks(layout: Layout, start: int, code: bytes) -> set[int]:
    """The numbers of the blocks that are no code, which tables and packed code are told by."""
    is_unallocated = code[3::4].translate(_IS_UNALLOCATED)
    words = _BLOCK_BYTES // 4
    return {
        block
        for block in range(len(code) // _BLOCK_BYTES)
        if is_unallocated.count(1, block * words, (block + 1) * words) > _MOST_UNALLOCATED_IN_CODE
        and not layout.is_described(start + block * _BLOCK_BYTES)
    }


def _picked(start: int, code: bytes, wanted_tops: bytes) -> tuple[list[int], list[int]]:
    """The addresses and the words whose top byte translates to 1. This is far faster than a loop over all words."""
    indexes = list(compress(_INDEXES, code[3::4].translate(wanted_tops)))
    return [start + 4 * index for index in indexes], list(map(array("I", code).__getitem__, indexes))


def _find_extensions(layout: Layout, found: Scan, start: int, code: bytes, data_blocks: set[int]) -> None:
    addresses, words = _picked(start, code, _may_be_special())
    prefixes = _prefixes()
    special = {word: needs for word in set(words) if word >> _PREFIX_SHIFT in prefixes and (needs := _needs_of(word))}
    for address, word in compress(zip(addresses, words, strict=True), map(special.__contains__, words)):
        if _is_code(layout, address, is_among_data=(address - start) // _BLOCK_BYTES in data_blocks):
            found.add_instruction(address, special[word])
            if ID_REGISTER in special[word].extensions:
                found.cpu_queries.append(address)


@cache
def _prefixes() -> frozenset[int]:
    """Those with which a word can be more than baseline."""
    return frozenset(table("arm64.json")["prefixes"])


@cache
def _may_be_special() -> bytes:
    return bytes(any(top << 3 | low in _prefixes() for low in range(8)) for top in range(256))


def _find_branches(found: Scan, start: int, code: bytes) -> None:
    sites, words = _picked(start, code, _IS_BRANCH)
    # signed(word, 26), without the call: a large library has a million branches.
    targets = [site + 4 * ((word & 0x1FFFFFF) - (word & 0x2000000)) for site, word in zip(sites, words, strict=True)]
    found.branch_sites.fromlist(sites)
    found.branch_targets.fromlist(targets)
    found.called.update(compress(targets, map(_FIRST_CALL.__le__, words)))


def _needs_of(word: int) -> Needs | None:
    """None for an instruction that the audit has no interest in."""
    # Which registers an instruction names does not matter, so one word can stand for a thousand.
    low_bits_matter = word >> 26 == _SYSTEM_GROUP or word >> _PREFIX_SHIFT == _PAC_PREFIX
    text, needs = _decoded(word if low_bits_matter else word & ~_REGISTER_BITS | _SOME_REGISTERS)
    if needs.kind == "undecoded":
        text, needs = _decoded(word)
    if needs.kind == "system" and Arm64Operation(text).system_register() == "id":
        return needing(ID_REGISTER)
    return needs if needs.extensions else None


@cache
def _decoded(word: int) -> tuple[str, Needs]:
    text, _, needs = _decoder.decode(word.to_bytes(4, "little"), 0)
    return text, needs


def _is_in_jump_table(layout: Layout, address: int) -> bool:
    """Assembly keeps the distances to a switch's cases among its code, as small halfwords."""
    halves = array("H", layout.image.read(address - 4, 12).ljust(12, b"\xff"))
    return min(max(halves[:4]), max(halves[2:])) < _LARGEST_DISTANCE


def _is_code(layout: Layout, address: int, *, is_among_data: bool) -> bool:
    if region := layout.image.region_at(address):
        return region != "data"
    if layout.is_described(address):
        return True
    if is_among_data or _is_in_jump_table(layout, address):
        return False
    # Assembly often has no unwind entry. Code runs on, undamaged, to a branch; a table of constants does not.
    end = layout.function_at(address).stop
    meets_function = layout.is_described(end) and end - address < 4 * _FOLLOWED_WORDS
    following = layout.image.read(address, end - address if meets_function else 4 * _FOLLOWED_WORDS)
    for word in array("I", following[: align_down(len(following), 4)]):
        text, needs = _decoded(word)
        if needs.kind in ("undecoded", "trap"):
            return False
        is_near_branch = text.startswith("b ") and abs(signed(word, 24)) < _NEAR_BRANCH_WORDS
        if text.startswith(("ret", "br x")) or is_near_branch:
            return True
    return not meets_function
