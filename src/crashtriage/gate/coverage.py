"""How much of a library was read. What was not read must not pass unremarked."""

from collections.abc import Sequence

from crashtriage.gate.emulation.outcome import Outcome
from crashtriage.gate.library import Library
from crashtriage.model import Notice
from crashtriage.model.audits import Coverage

# Cryptographic libraries keep tables among their code, up to about a tenth of it.
_LEAST_SHARE_WITHOUT_WARNING, _LEAST_SHARE_TO_PASS = 0.85, 0.25
_NEGLIGIBLE_BYTES = 1024


def coverage_of(library: Library, emulations: Sequence[Outcome | None] = ()) -> Coverage:
    """Of several emulations, the one that came least far counts."""
    declared = sum(code.stop - code.start for code in library.image.code_ranges())
    coverage = Coverage(declared, max(library.layout.code_bytes - library.scan.unread_bytes, 0))
    if outcomes := [outcome for outcome in emulations if outcome]:
        least = min(outcomes, key=lambda outcome: outcome.ended)
        coverage.emulated, coverage.emulated_to_end = least.started, least.ended
    return coverage


def coverage_warnings(label: str, coverage: Coverage) -> list[Notice]:
    if coverage.share >= _LEAST_SHARE_WITHOUT_WARNING or coverage.code_bytes - coverage.read_bytes < _NEGLIGIBLE_BYTES:
        return []
    return [
        Notice("partly-read", f"{label}: only {coverage.share:.0%} of its code decodes; the rest was taken for data")
    ]


def why_unreadable(library: Library) -> str | None:
    """None if enough of it was read for a pass to mean something."""
    image, coverage = library.image, coverage_of(library)
    if coverage.code_bytes > library.layout.code_bytes:
        return "a part of its code is missing from the file, which is damaged or cut short"
    for notice in image.notices:
        # Damaged debug information costs only names.
        if notice.code == "unreadable-binary" and "its DWARF" not in notice.text:
            return notice.text.removeprefix(f"{image.label}: ")
    # A library of data alone, as ICU has one, may be mapped as code, but nothing in it runs.
    has_start = image.entry_point() or image.constructors() or image.function_starts
    if has_start and coverage.share < _LEAST_SHARE_TO_PASS and coverage.code_bytes > _NEGLIGIBLE_BYTES:
        return f"only {coverage.share:.0%} of its code decodes. If it is packed or encrypted, audit it before that step"
    return None
