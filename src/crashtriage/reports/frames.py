"""Pieces of frame syntax that several formats share."""

import re

from crashtriage.model import Frame, base_name
from crashtriage.reports.reader import HEX

_NO_NAMES = frozenset({"", "??", "???", "n/a", "(unknown)", "<unknown>", "<null>", "(Missing)", "<redacted>"})
_line_and_column = re.compile(r":(\d{1,9})(?::\d{1,9})?$")
_plus_offset = re.compile(rf"(?: ?\+ ?)(0x{HEX}|\d{{1,12}})$")
# An id that the logger has cut short would match no library, so it must be closed.
_build_id = re.compile(r"\(BuildId: ?([0-9a-fA-F]{8,64})[).]")

# macOS and Crashlytics: `3  libfoo.so  0x1a2b  parse + 12`
COLUMNS = rf"(\d{{1,6}}) +(\S{{1,255}}|\(Missing\)) +0x({HEX})(?: +(.*))?$"


def set_function(frame: Frame, name: str) -> None:
    """Takes `name`, `name+12` or `name + 0xc`, and any tool's way to say that there is no name."""
    name = name.strip()
    if "+" in name[-24:] and (found := _plus_offset.search(name, max(len(name) - 24, 0))):
        frame.function_offset = int(found[1], 16 if found[1].startswith("0x") else 10)
        name = name[: found.start()]
    if name not in _NO_NAMES and not name.startswith(("___lldb_unnamed", "0x")):
        frame.function, frame.symbols = name, "report"


def set_module(frame: Frame, path: str) -> None:
    path = path.strip().removesuffix(" (deleted)")
    if path in _NO_NAMES:
        return
    frame.path = path
    if not path.startswith(("<", "[")) or path == "[vdso]":
        frame.module = base_name(path.rpartition("!")[2]) or None


def set_source(frame: Frame, place: str) -> bool:
    """Takes `file:line` or `file:line:column`, and says whether it was one."""
    found = _line_and_column.search(place, max(len(place) - 24, 0))
    if found and place[: found.start()] not in _NO_NAMES:
        frame.file, frame.line = place[: found.start()], int(found[1]) or None
    return found is not None or place in ("??:?", "<null>")


def without_build_id(frame: Frame, text: str) -> str:
    start = text.rfind("(BuildId:")
    if start < 0:
        return text
    if found := _build_id.match(text, start):
        frame.build_id = found[1].lower()
    return text[:start].rstrip()


def without_module_offset(frame: Frame, text: str) -> str:
    """Takes a closing `(module+0x1a2b)` off the text."""
    plus = text.rfind("+")
    found = re.fullmatch(rf"\+ ?0x({HEX})\)", text[plus:]) if plus > 0 else None
    start = text.rfind("(", 0, plus)
    if not found or start < 0:
        return text.removesuffix("(<unknown module>)").rstrip()
    set_module(frame, re.sub(r":(?:x86_64h?|arm64e?|i386)$", "", text[start + 1 : plus]))
    frame.offset = int(found[1], 16)
    return text[:start].rstrip()


def symbolizer_frame(number: int, pc: int | None, text: str) -> Frame:
    """`function file:line (module+offset) (BuildId: …)`, any part missing, as sanitizers and LLVM print a frame."""
    frame = Frame(number, pc)
    text = without_module_offset(frame, without_build_id(frame, text))
    function, _, place = text.rpartition(" ")
    if (root := text.find(" /")) > 0 and ")" not in text[root:]:
        function, place = text[:root], text[root + 1 :]
    has_source = set_source(frame, place.strip("[]"))
    if not has_source and function and re.search(r"^[./]|\.(?:c|cc|cpp|cxx|h|hpp|rs|S|inc|o)$", place):
        frame.file, has_source = place, True
    set_function(frame, function if has_source else text)
    return frame


def column_frame(found: re.Match[str]) -> Frame:
    frame = Frame(int(found[1]), int(found[3], 16))
    set_module(frame, found[2])
    text = without_build_id(frame, found[4] or "")
    function, _, place = text.rpartition(" (")
    if function and set_source(frame, place.removesuffix(")")):
        text = function
    set_function(frame, "" if text.startswith("(Missing") else text)
    return frame
