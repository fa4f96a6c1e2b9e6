"""Scans x86 code by its encoding alone.

A large library has twenty million instructions. So a regular expression passes over the usual ones, and the rest are
handled as whole lists, by functions that loop in C.
"""

import re
from array import array
from collections.abc import Iterator
from functools import cache
from itertools import accumulate, compress, repeat
from operator import add, itemgetter, not_

from crashtriage.gate.layout import Layout
from crashtriage.gate.scan.result import Progress, Scan, needs_text
from crashtriage.gate.scan.x86_with_data import is_data, scan_among_data
from crashtriage.isa.x86 import patterns
from crashtriage.isa.x86.encoding import measure

_BATCH_BYTES = 1 << 16
_MOST_REMEMBERED = 1 << 18
_BRANCHES = (b"\xe8", b"\xe9", b"\xff")
# By the first byte of VEX or EVEX: the bytes up to ModRM, and those of their bits that do more than name a register.
_FORM_BITS = {0xC5: (4, 0xFF_07_FF_F8), 0xC4: (5, 0xFF_1F_87_FF_F8), 0x62: (6, 0xFF_07_83_70_FF_F8)}
# These stand among the texts of needs.
_NOT_CODE, _QUERY = "not code", "cpuid"

Piece = tuple[int, int]


class _NeedsByEncoding(dict[bytes, str]):
    def __init__(self, bits: int) -> None:
        self[b""] = ""
        self._bits = bits
        self._by_form: dict[int | bytes, str] = {}

    def __missing__(self, code: bytes) -> str:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
            self[b""] = ""
        # Hand-written vector code seldom repeats an instruction, but has few forms.
        size, mask = _FORM_BITS.get(code[0], (0, 0))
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


class Scanner:
    """Decoding begins anew at each piece, since instructions vary in length."""

    def __init__(self, layout: Layout, has_assumed: bool) -> None:
        self._layout = layout
        self._bits = 8 * layout.image.word_size
        self._tokens = _tokens(self._bits, has_assumed)
        self._needs = _NeedsByEncoding(self._bits)

    def scan(self, progress: Progress) -> Scan:
        parts: dict[int, Scan] = {}
        doubtful: list[Piece] = []
        batches = list(_batches(self._layout))
        for index, batch in enumerate(batches):
            progress(index / len(batches))
            if part := self._scan_clean(batch):
                parts[batch[0][0]] = part
                continue
            for piece in batch:
                if len(batch) > 1 and (part := self._scan_clean([piece])):
                    parts[piece[0]] = part
                else:
                    doubtful.append(piece)
        # These come last, because the calls of all other code show where their own code begins.
        called = sorted(set().union(*(part.called for part in parts.values()))) if doubtful else []
        parts |= {start: scan_among_data(self._layout, range(start, end), called) for start, end in doubtful}
        whole = Scan()
        for start in sorted(parts):
            whole.extend(parts.pop(start))
        return whole

    def _scan_clean(self, pieces: list[Piece]) -> Scan | None:
        """Of pieces that follow one another. None if any byte of them is not plainly code."""
        start = pieces[0][0]
        code = self._layout.image.read(start, pieces[-1][1] - start)
        # Each match gives three: the nothing before it, its run of usual instructions, and the one after those.
        parts: list[bytes] = []
        for low, high in pieces:
            parts += self._tokens.split(code[low - start : high - start])
            parts.pop()
        sizes = list(map(len, parts))
        if 1 in sizes[2::3]:
            return None
        ends = list(accumulate(sizes, initial=start))
        instructions, sites = parts[2::3], ends[2::3]
        is_branch = list(map(bytes.startswith, instructions, repeat(_BRANCHES)))
        is_other = list(map(not_, is_branch))
        found = self._unusual(list(compress(instructions, is_other)), list(compress(sites, is_other)))
        if found:
            branches = list(compress(instructions, is_branch))
            distances = array("i", b"".join(map(itemgetter(slice(-4, None)), branches)))
            found.branch_sites.extend(compress(sites, is_branch))
            found.branch_targets.extend(map(add, compress(ends[3::3], is_branch), distances))
            found.called.update(compress(found.branch_targets, map(bytes.startswith, branches, repeat(b"\xe8"))))
        return found

    def _unusual(self, instructions: list[bytes], sites: list[int]) -> Scan | None:
        found, needs = Scan(), list(map(self._needs.__getitem__, instructions))
        kinds = set(needs)
        if _NOT_CODE in kinds:
            return None
        if _QUERY in kinds:
            found.cpu_queries = [site for site, text in zip(sites, needs, strict=True) if text == _QUERY]
            needs = ["" if text == _QUERY else text for text in needs]
        found.addresses.extend(compress(sites, needs))
        found.needs = list(filter(None, needs))
        return found


@cache
def _tokens(bits: int, has_assumed: bool) -> re.Pattern[bytes]:
    return re.compile(patterns.tokens(bits, has_assumed))


def _batches(layout: Layout) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    for start, end in layout.pieces():
        if batch and (start != batch[-1][1] or end - batch[0][0] > _BATCH_BYTES):
            yield batch
            batch = []
        batch.append((start, end))
    if batch:
        yield batch
