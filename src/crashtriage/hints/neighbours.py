"""Tells a function's source file from the functions around it. Linkers keep the code of one file together."""

from crashtriage.binaries.image import Image
from crashtriage.hints.paths import path_in
from crashtriage.hints.uses import strings_of

# How far from the function a name of a file is looked for, and how much code is read at a time.
_REACH, _STEP = 8192, 2048


def file_of_neighbours(image: Image, function: range) -> str | None:
    """The source file that the code just before the function names, if the code just after it names the same."""
    below = (range(end - _STEP, end) for end in range(function.start, function.start - _REACH, -_STEP))
    above = (range(start, start + _STEP) for start in range(function.stop, function.stop + _REACH, _STEP))
    before = next((paths[-1] for code in below if (paths := _sources_in(image, code))), None)
    after = next((paths[0] for code in above if (paths := _sources_in(image, code))), None) if before else None
    return before if before == after else None


def _sources_in(image: Image, code: range) -> list[str]:
    files = (path_in(use.text) for use in strings_of(image, code)) if image.holds_code_at(code.start) else ()
    return [file.path for file in files if file and not file.is_header]
