"""Scans x86 code: first all that is plainly code, on several cores if there is much, and then the doubtful rest."""

from collections.abc import Iterator

from crashtriage.gate.layout import Layout
from crashtriage.gate.scan.result import Progress, Scan
from crashtriage.gate.scan.x86_plain import scan_plain
from crashtriage.gate.scan.x86_with_data import scan_among_data
from crashtriage.workers import Workers

_BATCH_BYTES = 1 << 17
# Below this, starting other processes costs more than it gains.
_LEAST_BYTES_FOR_WORKERS = 8 << 20


def scan_pieces(layout: Layout, progress: Progress, has_assumed: bool, workers: Workers) -> Scan:
    image, batches = layout.image, list(_batches(layout))
    tasks = ((image.read(edges[0], edges[-1] - edges[0]), edges, 8 * image.word_size, has_assumed) for edges in batches)
    is_large = sum(end - start for start, end in layout.sections) >= _LEAST_BYTES_FOR_WORKERS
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
    return whole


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
