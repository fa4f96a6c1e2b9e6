"""The pipeline of `symbolize`: the input again, with names under each frame."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO

from crashtriage import limits
from crashtriage.errors import CrashtriageError
from crashtriage.hints.stage import add_hints
from crashtriage.inputs.encoding import utf8_chunks
from crashtriage.inputs.kinds import ARCHIVES, DUMPS, binary_kind
from crashtriage.inputs.unpacking import CHUNK_BYTES
from crashtriage.model import Crash, Frame, Location, Source, Stack
from crashtriage.output.wording import inert
from crashtriage.reports.text.scanner import Scanner
from crashtriage.symbols.local_files import LocalFiles
from crashtriage.symbols.symbolizer import Symbolizer


def annotated(stream: IO[bytes], symbols: list[str], warn: Callable[[str], None]) -> Iterator[bytes]:
    """Gives each chunk as soon as it has been read, so a frame is named from what its report has said so far."""
    symbolizer = Symbolizer([LocalFiles(symbols)])
    scanner = Scanner(Source("-"), keeps_all_stacks=True)
    warned: set[str] = set()
    head = stream.read(CHUNK_BYTES)
    if binary_kind(head) in (*ARCHIVES, *DUMPS, "protobuf-tombstone"):
        raise CrashtriageError("symbolize copies text; for an archive, a dump or a protobuf tombstone, use `analyze`")
    chunks = utf8_chunks(itertools.chain([head], iter(lambda: stream.read(CHUNK_BYTES), b"")))
    number = 1
    for lines in _whole_lines(chunks):
        crashes = [report.crash for report in (*scanner.feed(lines), *scanner.catch_up())] + scanner.unfinished()
        # Two readers can each have a frame, as when a sanitizer's report stands inside a tombstone.
        frames: dict[tuple[int, int | None, int | None], Frame] = {}
        for named in (copy for crash in crashes for copy in _named(crash, number, symbolizer)):
            for frame in (frame for stack in named.stacks for frame in stack.frames):
                if frame.report_line and frame.report_line >= number:
                    frames.setdefault((frame.report_line, frame.number, frame.pc), frame)
            for text in (text for _, text in named.warnings if text not in warned):
                warned.add(text)
                warn(text)
        names: dict[int, list[str]] = defaultdict(list)
        for (report_line, _, _), frame in frames.items():
            names[report_line] += _names(frame)
        yield _with_names(lines, number, names) if any(names.values()) else lines
        number += lines.count(b"\n")


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    partial = b""
    for chunk in chunks:
        data = partial + chunk
        end = data.rfind(b"\n") + 1
        if not end and len(data) > limits.LINE_BYTES:
            end = len(data)
        lines, partial = data[:end], data[end:]
        if lines:
            yield lines
    if partial:
        yield partial + b"\n"


def _named(crash: Crash, first_line: int, symbolizer: Symbolizer) -> Iterator[Crash]:
    """Copies with names in those stacks that have new lines. The crash itself is still its reader's."""
    stacks = [crash.frames, *(stack.frames for stack in crash.stacks if stack.frames is not crash.frames)]
    # Before Android 11 a tombstone's own offsets need a correction, which a sanitizer's in its message must not get.
    fresh: dict[bool, list[Stack]] = defaultdict(list)
    for frames in stacks:
        if frames and (frames[-1].report_line or 0) >= first_line:
            needs_correction = any(frame.offset_base == "android" for frame in frames)
            fresh[needs_correction].append(Stack("", [replace(frame) for frame in frames]))
    for alike in fresh.values():
        copy = replace(crash, frames=[], stacks=alike, warnings=[])
        add_hints(copy, symbolizer.name_frames(copy))
        yield copy


def _names(frame: Frame) -> list[str]:
    if frame.symbols not in ("dwarf", "symtab"):
        notes = [] if frame.symbols in ("report", "not-found") else [f"({frame.symbols_note})"]
        return [frame.hint.label, *notes] if frame.hint else notes
    innermost, *callers = map(_place, [*frame.inlines, Location(frame.function, frame.file, frame.line)])
    return [innermost, *(f"inlined into {caller}" for caller in callers)]


def _place(location: Location) -> str:
    function, file, line = location
    if not file:
        return function or "?"
    return f"{function or '?'} at {file}:{line}" if line else f"{function or '?'} at {file}"


def _with_names(lines: bytes, first_number: int, names: dict[int, list[str]]) -> bytes:
    pieces = []
    for number, line in enumerate(lines.split(b"\n"), first_number):
        # A little to the right of the frame's `#`.
        indent = b" " * (min(max(line.find(b"#"), 0), 64) + 4)
        line_end = b"\r" if line.endswith(b"\r") else b""
        pieces += [line, *(indent + inert(name).encode() + line_end for name in names.get(number, ()))]
    return b"\n".join(pieces)
