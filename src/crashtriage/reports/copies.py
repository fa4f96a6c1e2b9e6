"""Decides whether two reports tell of one death, and joins them."""

import re
from dataclasses import fields, replace
from typing import Any

from crashtriage.model import Crash, Frame
from crashtriage.reports.splitter import Report

_NEARBY_LINES = 100
_SECONDS_TO_WRITE_A_TOMBSTONE = 120
_SECONDS_WITHOUT_A_PID = 10
_FACTS = ("arch", "timestamp", "message", "registers", "stacks", "java_frames")
_FACTS_WITH_LINES = ("mappings", "code", "disassembly", "cpu_listing", "access")


def same_death(earlier: Report, later: Report, *, adjacent: bool) -> bool:
    """`adjacent` says that no other crash stands between the two."""
    one, other = earlier.crash, later.crash
    if _differ(one.process.pid, other.process.pid) or _differ(earlier.run, later.run):
        return False
    same_pid = one.process.pid is not None and one.process.pid == other.process.pid
    if not _close_in_time(earlier, later, same_pid):
        return False
    nearby = adjacent and _lines_between(one, other) <= _NEARBY_LINES
    if _is_aftermath(later, earlier) or (same_pid and _is_aftermath(earlier, later)):
        return same_pid or nearby
    if _conflict(earlier, later):
        return False
    if nearby and later.is_finding and one.process.pid and not other.process.pid and _only_repeats(other, one):
        return True  # the scattered rest of a report that two processes wrote at once
    if one.frames and other.frames:
        # A process dies once, though each tool unwinds it in its own way. Findings it can have many of.
        is_one_death = same_pid and not earlier.is_finding and not later.is_finding
        return is_one_death or _frames_agree(one.frames, other.frames) or _is_handed_on(one, other)
    if earlier.is_finding != later.is_finding and not (one.signal.name and other.signal.name):
        finding, rest = (one, other) if earlier.is_finding else (other, one)
        return nearby and not finding.frames and not rest.signal.name and not rest.message
    if same_pid or (one.signal.fault_address and one.signal.fault_address == other.signal.fault_address):
        return True
    if one.message and other.message:
        return _messages_agree(one.message, other.message) or (nearby and one.format != other.format)
    return nearby and _could_announce(one, other) and _could_announce(other, one)


def _conflict(earlier: Report, later: Report) -> bool:
    one, other = earlier.crash, later.crash
    if _differ(one.process.tid, other.process.tid) or _differ(one.signal.name, other.signal.name):
        return True
    if earlier.is_finding and later.is_finding:
        is_reworded = _differ(one.message, other.message) and not _only_repeats(other, one)
    else:
        is_told_twice = one.format == other.format and not (one.process.pid and other.process.pid)
        is_reworded = is_told_twice and not _messages_agree(one.message or "", other.message or "")
    return is_reworded or _differ(one.signal.fault_address, other.signal.fault_address)


def _messages_agree(one: str, other: str) -> bool:
    return one in other or other in one


def joined(earlier: Report, later: Report, *, first_wins: bool) -> Report:
    """The fuller copy, with what only the other one knows."""
    keeps_earlier = _fullness(earlier) >= _fullness(later) or _is_aftermath(later, earlier)
    if first_wins and earlier.is_complete and earlier.crash.format == later.crash.format:
        keeps_earlier = True
    kept, spare = (earlier, later) if keeps_earlier else (later, earlier)
    crash, other = kept.crash, spare.crash
    same_document = crash.source.name == other.source.name
    for part in ("device", "process"):
        _fill(getattr(crash, part), getattr(other, part))
    if not _is_aftermath(spare, kept):
        _fill(crash.signal, other.signal if same_document else replace(other.signal, report_line=None))
        _fill(crash, other, _FACTS + _FACTS_WITH_LINES if same_document else _FACTS)
    if not crash.frames:
        crash.frames, crash.callers_are_return_addresses = other.frames, other.callers_are_return_addresses
    if same_document:
        if _lines_between(earlier.crash, later.crash) <= _NEARBY_LINES:
            crash.source = replace(earlier.crash.source, last_line=later.crash.source.last_line)
    else:
        other.statements = [replace(line, number=None) for line in other.statements]
        other.log = [replace(line, number=None) for line in other.log]
    for part in ("statements", "log"):
        lines = {line.text: line for line in getattr(other, part) + getattr(crash, part)}
        setattr(crash, part, sorted(lines.values(), key=lambda line: line.number or 0))
    return kept._replace(
        is_crash=kept.is_crash or spare.is_crash,
        is_complete=kept.is_complete or spare.is_complete,
        run=kept.run or spare.run,
        log_time=kept.log_time or spare.log_time,
        arrived=earlier.arrived if earlier.is_complete else later.arrived,
    )


def _fullness(report: Report) -> tuple[bool, bool, bool, int, int]:
    crash = report.crash
    is_debugger = crash.format not in ("runtime", "kernel")
    facts = len(crash.registers) + len(crash.mappings) + len(crash.stacks) + bool(crash.code)
    return is_debugger, report.is_finding, bool(crash.frames), len(crash.frames), facts


def _fill(target: Any, spare: Any, names: tuple[str, ...] | None = None) -> None:
    for name in names or [field.name for field in fields(target)]:
        if getattr(target, name) in (None, [], {}):
            setattr(target, name, getattr(spare, name))


def _differ(one: object, other: object) -> bool:
    return one is not None and other is not None and one != other


def _only_repeats(piece: Crash, whole: Crash) -> bool:
    return {line.text for line in piece.statements} <= {line.text for line in whole.statements}


def _lines_between(one: Crash, other: Crash) -> float:
    if one.source.name != other.source.name or one.source.last_line is None or other.source.first_line is None:
        return float("inf")
    return other.source.first_line - one.source.last_line


def _close_in_time(one: Report, other: Report, same_pid: bool) -> bool:
    """Log times are compared with log times and a report's own with another's, since their zones can differ."""
    times = (one.log_time, other.log_time)
    if not one.log_time and not other.log_time:
        times = (one.crash.timestamp, other.crash.timestamp)
    first, second = (re.search(r"(?:(\d\d)[ T])?(\d\d):(\d\d):(\d\d)", time or "") for time in times)
    if not first or not second:
        return True
    units = zip(first.groups("0"), second.groups("0"), (86400, 3600, 60, 1), strict=True)
    apart = abs(sum((int(this) - int(that)) * seconds for this, that, seconds in units))
    return apart <= (_SECONDS_TO_WRITE_A_TOMBSTONE if same_pid else _SECONDS_WITHOUT_A_PID)


def _frames_agree(one: list[Frame], other: list[Frame]) -> bool:
    """Frames of the same number are the same, and there are some. A quotation may be any part of the stack."""
    if one[0].number == other[0].number:
        pairs = list(zip(one, other, strict=False))
    else:
        by_number = {frame.number: frame for frame in one}
        pairs = [(by_number[frame.number], frame) for frame in other if frame.number in by_number]
    # The last frame of a copy may be cut in the middle of its pc.
    verdicts = [
        _same_frame(this, that)
        for this, that in (pairs[:-1] if len(pairs) > 8 else pairs)
        if this.number == that.number
    ]
    return True in verdicts and False not in verdicts


def _same_frame(one: Frame, other: Frame) -> bool | None:
    if one.pc is not None and other.pc is not None:
        return one.pc == other.pc
    return one.function == other.function if one.function and other.function else None


def _is_aftermath(report: Report, death: Report) -> bool:
    """A sanitizer or a crash handler ends with abort(), which the shell, a debugger or debuggerd reports again."""
    crash = report.crash
    if report.is_finding or crash.signal.name != "SIGABRT":
        return False
    if crash.format == "runtime" and not crash.frames and not crash.message:
        has_handler = death.crash.format in ("hotspot", "llvm") or (
            death.crash.format == "runtime" and death.crash.frames
        )
        return death.crash.format == "sanitizer" or bool(has_handler and death.crash.signal.name)
    names = " ".join(f"{frame.function} {frame.module}" for frame in crash.frames[:12])
    by_sanitizer = "Sanitizer" in (crash.message or "") or re.search(
        r"__sanitizer|(?:__|lib|\.)(?:hwa|a|m|t|ub)san", names
    )
    return death.crash.format == "sanitizer" and bool(by_sanitizer or not (crash.frames or crash.message))


def _is_handed_on(one: Crash, other: Crash) -> bool:
    """The program printed its own stack, and a debugger then showed most of the same frames."""
    if (one.format == "runtime") == (other.format == "runtime"):
        return False
    pcs = {frame.pc for frame in one.frames} - {None, 0}
    return sum(frame.pc in pcs for frame in other.frames) * 2 > len(pcs) > 0


def _could_announce(message: Crash, death: Crash) -> bool:
    """A fatal message with no signal of its own ends in abort() or a trap, not in a fault."""
    if message.signal.name or message.frames or not message.message:
        return True
    return death.signal.name not in ("SIGSEGV", "SIGBUS", "SIGFPE") or death.signal.is_abort
