"""Scans x86 code that has no data in it, by its encoding alone.

A large library has twenty million instructions. So a regular expression passes over the usual ones, and the rest are
handled as whole lists, by functions that loop in C.
"""

import re
from array import array
from functools import cache
from itertools import accumulate, compress, islice, pairwise
from operator import add, itemgetter, sub

from crashtriage.gate.scan.result import Scan, needs_text
from crashtriage.gate.scan.x86_with_data import is_data
from crashtriage.isa.x86 import patterns
from crashtriage.isa.x86.encoding import measure

_MOST_REMEMBERED = 1 << 18
# Each translates an instruction's first byte into 1 or 0.
_IS_CALL = bytes(byte == 0xE8 for byte in range(256))
_IS_BRANCH = bytes(byte in (0xE8, 0xE9, 0xFF) for byte in range(256))
_IS_OTHER = bytes(not is_branch for is_branch in _IS_BRANCH)
# By the first byte of VEX or EVEX: the bytes up to ModRM, and those of their bits that do more than name a register.
_FORM_BITS = {0xC5: (4, 0xFF_07_FF_F8), 0xC4: (5, 0xFF_1F_87_FF_F8), 0x62: (6, 0xFF_07_83_70_FF_F8)}
# These stand among the texts of needs.
_NOT_CODE, _QUERY = "not code", "cpuid"


def scan_plain(code: bytes, edges: list[int], bits: int, has_assumed: bool) -> dict[int, Scan | range]:
    """`edges` cut the code into pieces, at each of which decoding begins anew.

    By its start, each run of pieces gives its scan, and each piece that may hold data only its range.
    """
    if whole := _scanner(bits, has_assumed).scan(code, edges):
        return {edges[0]: whole}
    if len(edges) == 2:
        return {edges[0]: range(*edges)}
    middle = len(edges) // 2
    cut = edges[middle] - edges[0]
    first = scan_plain(code[:cut], edges[: middle + 1], bits, has_assumed)
    return first | scan_plain(code[cut:], edges[middle:], bits, has_assumed)


class _NeedsByEncoding(dict[bytes, str]):
    def __init__(self, bits: int) -> None:
        self._bits = bits
        self._by_form: dict[int | bytes, str] = {}

    def __missing__(self, code: bytes) -> str:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        # Hand-written vector code seldom repeats an instruction, but has few forms.
        size, mask = _FORM_BITS.get(code[0], (0, 0)) if len(code) > 1 else (0, 0)
        form = int.from_bytes(code[:size]) & mask if size else code
        if (text := self._by_form.get(form)) is None:
            text = self._measured(code)
            if size:
                self._by_form[form] = text
        self[code] = text
        return text

    def _measured(self, code: bytes) -> str:
        form, size = measure(code, 0, self._bits)
        if not form or size != len(code) or is_data(form):
            return _NOT_CODE
        return _QUERY if form.mnemonic == "cpuid" else needs_text(form.needs)


class _Scanner:
    def __init__(self, bits: int, has_assumed: bool) -> None:
        self._tokens = re.compile(patterns.tokens(bits, has_assumed))
        self._needs = _NeedsByEncoding(bits)

    def scan(self, code: bytes, edges: list[int]) -> Scan | None:
        """None if any byte is not plainly code."""
        start = edges[0]
        runs: list[bytes] = []
        instructions: list[bytes] = []
        for low, high in pairwise(edges):
            # Each match gives three parts: the nothing before it, and its two groups.
            parts = self._tokens.split(code[low - start : high - start])
            runs += parts[1::3]
            instructions += parts[2::3]
        ends = accumulate(map(add, map(len, runs), map(len, instructions)), initial=start)
        # One with no instruction ends each piece.
        ends_of_instructions = list(compress(islice(ends, 1, None), instructions))
        return self._sort_out(list(filter(None, instructions)), ends_of_instructions)

    def _sort_out(self, instructions: list[bytes], ends: list[int]) -> Scan | None:
        opcodes = bytes(map(itemgetter(0), instructions))
        sites = list(map(sub, ends, map(len, instructions)))
        is_branch, is_other = opcodes.translate(_IS_BRANCH), opcodes.translate(_IS_OTHER)
        found = self._unusual(list(compress(instructions, is_other)), list(compress(sites, is_other)))
        distances = b"".join(map(itemgetter(slice(-4, None)), compress(instructions, is_branch)))
        if not found or len(distances) != 4 * is_branch.count(1):
            return None
        targets = list(map(add, compress(ends, is_branch), array("i", distances)))
        found.branch_sites.fromlist(list(compress(sites, is_branch)))
        found.branch_targets.fromlist(targets)
        found.called.update(compress(targets, bytes(compress(opcodes, is_branch)).translate(_IS_CALL)))
        return found

    def _unusual(self, instructions: list[bytes], sites: list[int]) -> Scan | None:
        found, needs = Scan(), list(map(self._needs.__getitem__, instructions))
        kinds = set(needs)
        if _NOT_CODE in kinds:
            return None
        if _QUERY in kinds:
            found.cpu_queries = [site for site, text in zip(sites, needs, strict=True) if text == _QUERY]
            needs = ["" if text == _QUERY else text for text in needs]
        found.addresses.fromlist(list(compress(sites, needs)))
        found.needs = list(filter(None, needs))
        return found


_scanner = cache(_Scanner)
