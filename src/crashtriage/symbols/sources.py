"""Shows the source around the blamed line, from a folder that the user named and from nowhere else."""

import re
from pathlib import Path

from crashtriage import limits
from crashtriage.model import Frame, Location, SourceLine

_CONTEXT = 2
_DEEPEST_PATH = 64


def source_lines(root: Path, frame: Frame) -> list[SourceLine]:
    """Of the innermost inline that is in `root`; one from a system header is not."""
    places = (*frame.inlines, Location(frame.function, frame.file, frame.line))
    return next(filter(None, (_around(root, place) for place in places)), [])


def _around(root: Path, place: Location) -> list[SourceLine]:
    file = _under(root.resolve(), place.file) if place.file and place.line else None
    if not file or not place.line:
        return []
    try:
        # splitlines would also split at a form feed, which compilers do not count.
        lines = file.read_text("utf-8-sig", "replace").split("\n")
    except OSError:
        return []
    numbers = range(max(place.line - _CONTEXT, 1), min(place.line + _CONTEXT, len(lines)) + 1)
    return [SourceLine(n, lines[n - 1][:400], n == place.line) for n in numbers] if place.line <= len(lines) else []


def _under(root: Path, built_as: str) -> Path | None:
    """The file in `root` that has the longest tail of the build machine's path."""
    parts = [part for part in re.split(r"[\\/]", built_as) if part not in ("", ".")][-_DEEPEST_PATH:]
    for start in range(len(parts)):
        try:
            file = root.joinpath(*parts[start:]).resolve()
            if file.is_relative_to(root) and file.is_file() and file.stat().st_size <= limits.SOURCE_BYTES:
                return file
        except (OSError, ValueError, RuntimeError):
            continue
    return None
