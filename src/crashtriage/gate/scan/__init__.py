"""Goes through all of a library's code, for instructions beyond the baseline and for the calls between functions."""

from crashtriage.gate.layout import Layout
from crashtriage.gate.scan.result import Progress, Scan
from crashtriage.workers import Workers


def scan(layout: Layout, progress: Progress, workers: Workers, *, has_assumed: bool) -> Scan:
    """With `has_assumed`, x86's extensions up to SSE2 count as baseline."""
    if layout.image.arch == "arm64":
        from crashtriage.gate.scan import arm64

        return arm64.scan_sections(layout, progress)
    if layout.image.arch == "arm":
        from crashtriage.gate.scan import arm

        return arm.scan_pieces(layout, progress)
    from crashtriage.gate.scan import x86

    return x86.scan_pieces(layout, progress, has_assumed, workers)
