"""Searches text for the markers of all formats at once."""

import re
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from crashtriage.reports.formats import FORMATS, Format

# The library searches with SIMD, many times faster, only for leftmost matches of at most this many patterns.
_SIMD_PATTERNS = 64
_MARKERS = [(marker.encode(), entry) for entry in FORMATS for marker in entry.markers]
_in_line = BytesAhoCorasick([marker for marker, _ in _MARKERS])
_numbered = re.compile(r"#? ?\d{1,6} +\S")


def marker_positions(data: bytes) -> list[int]:
    """In order. Of markers that overlap, only one may be found."""
    # Browsers and editors turn spaces into no-break ones, which are undone only after this search.
    spaces = [b" ", *(space for space in (b"\xc2\xa0", b"&nbsp;") if space[:1] in data and space in data)]
    searches = (search for space in spaces for search in _searches(space))
    return sorted(start for search in searches for _, start, _ in search.find_matches_as_indexes(data))


def has_marker(text: str) -> bool:
    return bool(_in_line.find_matches_as_indexes(text.encode()))


def formats_for(text: str) -> list[Format]:
    """The formats of which this line may be the first."""
    if _numbered.match(text) and (text[0] == "#" or " 0x" in text or " pc " in text):
        return list(FORMATS)
    found = {_MARKERS[index][1].name for index, _, _ in _in_line.find_matches_as_indexes(text.encode(), True)}
    return [entry for entry in FORMATS if entry.name in found] if found else []


@cache
def _searches(space: bytes) -> list[BytesAhoCorasick]:
    spelled = {marker.replace(b" ", space) for marker, _ in _MARKERS if space == b" " or b" " in marker}
    # A marker that holds another need not be searched for.
    markers = sorted(marker for marker in spelled if not any(other in marker for other in spelled - {marker}))
    size = -(-len(markers) // -(-len(markers) // _SIMD_PATTERNS))
    return [BytesAhoCorasick(markers[at : at + size], MatchKind.LeftmostFirst) for at in range(0, len(markers), size)]
