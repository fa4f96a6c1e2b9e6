"""What the views for people share: safe text, and a crash's parts as short lines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from crashtriage.model import Crash, Frame, Instruction, base_name
from crashtriage.names import bare_name, cycle_at

# Control characters, and those that reorder text or end a line in some viewer.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_SIGNATURE = 48
_LONGEST_NAME = 120


class Row(NamedTuple):
    """A line of a stack: a frame, an inline under one, or a note on frames that are folded."""

    label: str
    name: str
    place: str = ""
    is_blamed: bool = False
    is_faint: bool = False


def inert(text: str) -> str:
    """The text on one line, with whatever could steer a terminal spelled out."""
    return _UNSAFE.sub(lambda found: " " if found[0] in "\t\n" else ascii(found[0])[1:-1], text)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def context(crash: Crash) -> list[str]:
    """Who died, of what, and where the report is."""
    process, signal, source = crash.process, crash.signal, crash.source
    who = " ".join(filter(None, (process.name, f"pid {process.pid}" if process.pid else None)))
    lines = f":{source.first_line}" if source.first_line else ""
    android = crash.device.os_version and f"Android {crash.device.os_version}"
    place = "standard input" if source.path == "-" else source.name
    return [part for part in (signal.name, who, crash.arch, android, crash.device.cpu, place + lines) if part]


def function_name(function: str) -> str:
    name = function if len(function) <= _LONGEST_SIGNATURE else bare_name(function)
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."


def stack_rows(frames: list[Frame], blame: int | None, most: int) -> list[Row]:
    """About `most` rows. Recursion and runs of runtime frames are folded; the top and the blamed frame always show."""
    labels = [frame.function or (frame.module, frame.pc) for frame in frames]
    rows: list[Row] = []
    index = 0
    while index < len(frames) and (len(rows) < most or index <= (blame or 0) or index == len(frames) - 1):
        end = index
        while end < len(frames) and index and _is_machinery(frames[end]) and end != blame:
            end += 1
        if end - index > 1:
            modules = ", ".join(list(dict.fromkeys(frame.module for frame in frames[index:end] if frame.module))[:3])
            rows.append(
                Row("", f"... {end - index:,} runtime frames" + f" in {modules}" * bool(modules), is_faint=True)
            )
        elif (cycle := cycle_at(labels, index)) and not cycle.length <= (
            blame or 0
        ) - index < cycle.length * cycle.repeats:
            for at in range(index, index + cycle.length):
                rows += _frame_rows(frames[at], at == blame)
            end = index + cycle.length * cycle.repeats
            these = "this frame" if cycle.length == 1 else f"these {cycle.length} frames"
            rows.append(Row("", f"... {these} {cycle.repeats - 1:,} more times", is_faint=True))
        else:
            rows += _frame_rows(frames[index], index == blame)
            end = index + 1
        index = end
    if index < len(frames):
        rows.append(Row("", f"... {counted(len(frames) - index, 'more frame')}", is_faint=True))
    return rows


def all_rows(frames: list[Frame], blame: int | None) -> list[Row]:
    return [row for index, frame in enumerate(frames) for row in _frame_rows(frame, index == blame)]


def _is_machinery(frame: Frame) -> bool:
    return frame.is_runtime or frame.module in ("libart.so", "libdvm.so") or (frame.module or "").startswith("boot")


def _frame_rows(frame: Frame, is_blamed: bool) -> Iterator[Row]:
    label = f"#{frame.number}"
    for function, file, line in frame.inlines:
        yield Row(
            label, f"{function_name(function or '?')} (inlined)", _source(file, line), is_blamed, frame.is_runtime
        )
        label = ""
    at = frame.pc if frame.offset is None else frame.offset
    if frame.function:
        place = " ".join(filter(None, (_source(frame.file, frame.line), frame.module)))
        yield Row(label, function_name(frame.function), place, is_blamed, frame.is_runtime)
    else:
        name = (frame.module or frame.path or "?") + (
            "" if at is None else f"{' ' if frame.offset is None else '+'}{at:#x}"
        )
        why = {"not-found": "no symbols", "build-id-mismatch": "other build"}.get(frame.symbols, frame.symbols)
        yield Row(label, name, f"({why})", is_blamed, frame.is_runtime)


def _source(file: str | None, line: int | None) -> str:
    return base_name(file) + f":{line}" * bool(line) if file else ""


def near_pc(crash: Crash) -> list[Instruction]:
    at = next((index for index, instruction in enumerate(crash.disassembly) if instruction.at_pc), None)
    return [] if at is None else crash.disassembly[max(at - 2, 0) : at + 2]


def instruction_text(instruction: Instruction) -> str:
    note = instruction.calls or (instruction.extension and f"needs {instruction.extension}")
    return f"{instruction.address or 0:#x}  {instruction.text}" + f"  ; {note}" * bool(note)


def candidate_text(candidate: Instruction) -> str:
    return f"{candidate.module}+{instruction_text(candidate)}" + (
        f"  in {function_name(candidate.function)}" if candidate.function else ""
    )


def leads(crash: Crash) -> list[str]:
    """The alternatives that are still open. One that is surer than the verdict is only its symptom."""
    is_open = crash.verdict.confidence != "confirmed"
    return [
        f"{other.cause}: {other.summary}" for other in crash.alternatives if is_open and other.confidence == "possible"
    ]
