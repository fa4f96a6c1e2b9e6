"""Pieces of frame syntax that several formats share."""

import re

from crashtriage.model import Frame
from crashtriage.model.reported import innermost_name
from crashtriage.reports.formats.reader import HEX

# An offset or a line number is looked for only this far from the end of a name, which can be very long.
_TAIL = 24
_NO_NAMES = frozenset({"", "??", "???", "n/a", "(unknown)", "<unknown>", "<null>", "(Missing)", "<redacted>"})
_line_and_column = re.compile(r":(?P<line>\d{1,9})(?::\d{1,9})?$")
_plus_offset = re.compile(rf"(?: ?\+ ?)(?:0x(?P<hex>{HEX})|(?P<decimal>\d{{1,12}}))$")
# An id that the logger has cut short would match no library, so it must be closed.
_build_id = re.compile(r"\(BuildId: ?(?P<id>[0-9a-fA-F]{8,64})[).]")

# macOS and Crashlytics: `3  libfoo.so  0x1a2b  parse + 12`
COLUMN_FRAME = rf"(?P<number>\d{{1,6}}) +(?P<module>\S{{1,255}}) +0x(?P<pc>{HEX})(?: +(?P<rest>.*))?$"
SIGNAL_RETURN_MODULES = ("libc.", "libc-", "libpthread", "linux-vdso")


def optional_hex(digits: str | None) -> int | None:
    """For a group that may not have matched."""
    return int(digits, 16) if digits else None


def set_function(frame: Frame, name: str) -> None:
    """Takes `name`, `name+12` or `name + 0xc`, and any tool's way to say that there is no name."""
    name = name.strip()
    if "+" in name[-_TAIL:] and (found := _plus_offset.search(name, max(len(name) - _TAIL, 0))):
        frame.function_offset = int(found["hex"], 16) if found["hex"] else int(found["decimal"])
        name = name[: found.start()]
    if name not in _NO_NAMES and not name.startswith(("___lldb_unnamed", "0x")):
        frame.function, frame.symbols = name, "report"


def set_module(frame: Frame, path: str) -> None:
    """A pseudo-file such as `<anonymous:7f00>` is a path, but no module."""
    path = path.strip().removesuffix(" (deleted)")
    if path in _NO_NAMES:
        return
    frame.path = path
    if not path.startswith(("<", "[")) or path == "[vdso]":
        frame.module = innermost_name(path) or None


def set_source(frame: Frame, place: str) -> bool:
    """Takes `file:line` or `file:line:column`, and says whether it was one."""
    found = _line_and_column.search(place, max(len(place) - _TAIL, 0))
    if found and place[: found.start()] not in _NO_NAMES:
        frame.file, frame.line = place[: found.start()], int(found["line"]) or None
    return found is not None or place in ("??:?", "<null>")


def without_build_id(frame: Frame, text: str) -> str:
    """Takes a closing `(BuildId: …)` off the text."""
    start = text.rfind("(BuildId:")
    if start < 0:
        return text
    if found := _build_id.match(text, start):
        frame.build_id = found["id"].lower()
    return text[:start].rstrip()


def without_module_offset(frame: Frame, text: str) -> str:
    """Takes a closing `(module+0x1a2b)` off the text."""
    plus = text.rfind("+")
    found = re.fullmatch(rf"\+ ?0x(?P<offset>{HEX})\)", text[plus:]) if plus > 0 else None
    start = text.rfind("(", 0, plus)
    if not found or start < 0:
        return text.removesuffix("(<unknown module>)").rstrip()
    set_module(frame, re.sub(r":(?:x86_64h?|arm64e?|i386)$", "", text[start + 1 : plus]))
    frame.offset = int(found["offset"], 16)
    return text[:start].rstrip()


def mark_signal_return(below_handler: list[Frame], modules: tuple[str, ...] = SIGNAL_RETURN_MODULES) -> None:
    """Under a signal handler, the first frame in the C library is the signal's return, if it has no name."""
    for frame in below_handler:
        if (frame.module or "").startswith(modules):
            frame.is_trampoline = frame.function is None
            return


def symbolizer_frame(number: int, pc: int | None, text: str) -> Frame:
    """`function file:line (module+offset) (BuildId: …)`, any part missing, as sanitizers and LLVM print a frame."""
    frame = Frame(number, pc)
    text = without_module_offset(frame, without_build_id(frame, text))
    function, _, place = text.rpartition(" ")
    # A path may hold spaces, so an absolute one is taken from its start.
    if (root := text.find(" /")) > 0 and ")" not in text[root:]:
        function, place = text[:root], text[root + 1 :]
    has_source = set_source(frame, place.strip("[]"))
    if not has_source and function and re.search(r"^[./]|\.(?:c|cc|cpp|cxx|h|hpp|rs|S|inc|o)$", place):
        frame.file, has_source = place, True
    set_function(frame, function if has_source else text)
    return frame


def column_frame(found: re.Match[str]) -> Frame:
    """From a match of COLUMN_FRAME."""
    frame = Frame(int(found["number"]), int(found["pc"], 16))
    set_module(frame, found["module"])
    text = without_build_id(frame, found["rest"] or "")
    function, _, place = text.rpartition(" (")
    if function and set_source(frame, place.removesuffix(")")):
        text = function
    set_function(frame, "" if text.startswith("(Missing") else text)
    return frame
