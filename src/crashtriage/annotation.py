"""The pipeline of `symbolize`: the input again, with names under each frame."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO

from crashtriage import limits
from crashtriage.encoding import utf8_chunks
from crashtriage.errors import CrashtriageError
from crashtriage.model import Crash, Frame, Source, Stack
from crashtriage.output.wording import inert
from crashtriage.reports import protobuf
from crashtriage.reports.inputs import CHUNK_BYTES, is_packed
from crashtriage.reports.scanner import Scanner
from crashtriage.symbols.symbolizer import Symbolizer


def annotated(stream: IO[bytes], symbols: list[str], warn: Callable[[str], None]) -> Iterator[bytes]:
    """Gives each chunk as soon as it has been read, so a frame is named from what its report has said so far."""
    symbolizer = Symbolizer(symbols)
    scanner = Scanner(Source("-"), keeps_all_stacks=True)
    warned: set[str] = set()
    head = stream.read(CHUNK_BYTES)
    if is_packed(head) or protobuf.is_tombstone(head):
        raise CrashtriageError("symbolize copies text; for an archive or a protobuf tombstone, use `analyze`")
    chunks = utf8_chunks(itertools.chain([head], iter(lambda: stream.read(CHUNK_BYTES), b"")))
    number = 1
    for lines in _whole_lines(chunks):
        crashes = [report.crash for report in (*scanner.feed(lines), *scanner.catch_up())] + scanner.unfinished()
        names: dict[int, list[str]] = defaultdict(list)
        for crash in crashes:
            named = _named(crash, number, symbolizer)
            for frame in (frame for stack in named.stacks for frame in stack.frames):
                names[frame.report_line or 0] += _names(frame) if (frame.report_line or 0) >= number else []
            for text in (text for _, text in named.warnings if text not in warned):
                warned.add(text)
                warn(text)
        yield _with_names(lines, number, names) if any(names.values()) else lines
        number += lines.count(b"\n")


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    partial = b""
    for chunk in chunks:
        data = partial + chunk
        end = data.rfind(b"\n") + 1 or (len(data) if len(data) > limits.LINE_BYTES else 0)
        lines, partial = data[:end], data[end:]
        if lines:
            yield lines
    if partial:
        yield partial + b"\n"


def _named(crash: Crash, first_line: int, symbolizer: Symbolizer) -> Crash:
    """A copy with names in those stacks that have new lines. The crash itself is still its reader's."""
    stacks = [crash.frames, *(stack.frames for stack in crash.stacks if stack.frames is not crash.frames)]
    fresh = [frames for frames in stacks if frames and (frames[-1].report_line or 0) >= first_line]
    copy = replace(
        crash, frames=[], stacks=[Stack("", [replace(frame) for frame in frames]) for frames in fresh], warnings=[]
    )
    if fresh:
        symbolizer.name_frames(copy)
    return copy


def _names(frame: Frame) -> list[str]:
    if frame.symbols not in ("dwarf", "symtab"):
        return [] if frame.symbols in ("report", "not-found") else [f"({frame.symbols_note})"]
    places = [*frame.inlines, (frame.function, frame.file, frame.line)]
    return [
        f"{'inlined into ' * bool(depth)}{function or '?'}" + (f" at {file}" + f":{line}" * bool(line) if file else "")
        for depth, (function, file, line) in enumerate(places)
    ]


def _with_names(lines: bytes, first_number: int, names: dict[int, list[str]]) -> bytes:
    pieces = []
    for number, line in enumerate(lines.split(b"\n"), first_number):
        indent = b" " * (min(max(line.find(b"#"), 0), 64) + 4)
        line_end = b"\r" * line.endswith(b"\r")
        pieces += [line, *(indent + inert(name).encode() + line_end for name in names.get(number, ()))]
    return b"\n".join(pieces)
