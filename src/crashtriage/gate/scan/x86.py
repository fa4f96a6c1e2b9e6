"""Scans x86 code: first all that is plainly code, on several cores if there is much, and then the doubtful rest."""

import re
from collections.abc import Iterator
from functools import cache

from crashtriage.gate.layout import Layout
from crashtriage.gate.scan.result import Progress, Scan
from crashtriage.gate.scan.x86_plain import scan_plain
from crashtriage.gate.scan.x86_with_data import scan_among_data
from crashtriage.isa.x86 import patterns
from crashtriage.workers import Workers

_BATCH_BYTES = 1 << 17
# Below this, starting other processes costs more than it gains.
_LEAST_BYTES_FOR_WORKERS = 8 << 20
_MOST_BYTES_SEARCHED_WHOLE, _LONGEST_THUNK = 2 << 20, 32
_CALL_BYTES = 5


def scan_pieces(layout: Layout, progress: Progress, has_assumed: bool, workers: Workers) -> Scan:
    image, batches = layout.image, list(_batches(layout))
    tasks = ((image.read(edges[0], edges[-1] - edges[0]), edges, 8 * image.word_size, has_assumed) for edges in batches)
    is_large = layout.code_bytes >= _LEAST_BYTES_FOR_WORKERS
    parts: dict[int, Scan | range] = {}
    for index, found in enumerate((workers if is_large else Workers()).map(scan_plain, tasks)):
        progress(index / len(batches))
        parts |= found
    # The calls of all other code show where the code in a doubtful piece begins.
    called = sorted(set().union(*(part.called for part in parts.values() if isinstance(part, Scan))))
    whole = Scan()
    for start in sorted(parts):
        part = parts.pop(start)
        whole.extend(part if isinstance(part, Scan) else scan_among_data(layout, part, called))
    if image.arch == "x86":
        # 32-bit code calls its own next instruction, to learn its address.
        branches = zip(whole.branch_sites, whole.branch_targets, strict=True)
        whole.called -= {target for site, target in branches if target == site + _CALL_BYTES}
    layout.add_starts([*whole.called, *layout.entries])
    whole.add_branches(list(_near_jumps(layout, has_assumed)))
    return whole


def _near_jumps(layout: Layout, has_assumed: bool) -> Iterator[tuple[int, int]]:
    """The site and the target of each short or conditional jump that leaves its piece, as a tail call may.

    There are millions of such jumps in a large library, so there only the shortest pieces are searched.
    """
    is_small = layout.code_bytes <= _MOST_BYTES_SEARCHED_WHOLE
    up_to_jump = _up_to_jump(8 * layout.image.word_size, has_assumed)
    for start, end in layout.pieces():
        if is_small or (end - start <= _LONGEST_THUNK and layout.is_described(start)):
            code, position = layout.image.read(start, end - start), 0
            while found := up_to_jump.match(code, position):
                position, jump = found.end(), found[1]
                target = (
                    start + position + int.from_bytes(jump[1:] if len(jump) == 2 else jump[2:], "little", signed=True)
                )
                if not start <= target < end:
                    yield start + found.start(1), target


@cache
def _up_to_jump(bits: int, has_assumed: bool) -> re.Pattern[bytes]:
    return re.compile(patterns.up_to_jump(bits, has_assumed))


def _batches(layout: Layout) -> Iterator[list[int]]:
    """The edges of pieces that follow one another."""
    edges: list[int] = []
    for start, end in layout.pieces():
        if edges and (start != edges[-1] or end - edges[0] > _BATCH_BYTES):
            yield edges
            edges = []
        edges += [end] if edges else [start, end]
    if edges:
        yield edges
