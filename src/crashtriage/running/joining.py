"""Makes one crash of a death that we have watched and of what was printed about it."""

import re

from crashtriage.model import Crash, Line
from crashtriage.reports.merging.joining import join_facts
from crashtriage.running.transcript import Passage

# A report is of this death only if no more lines than this were printed after it.
_LINES_BEFORE_DEATH = 30
_PYTHON_HEADING = r"Fatal Python error"
_SANITIZER = r"__sanitizer|lib[almt]san\.|libubsan|libhwasan|libclang_rt"
# The signals that follow last words.
_DELIBERATE = ("SIGABRT", "SIGTRAP", "SIGILL")


def with_last_words(watched: Crash, passage: Passage, earlier_lines: int) -> Crash:
    """Takes the death's own report, if there is one, out of the passage. `earlier_lines` came before its program."""
    lines = [line for line in passage.last_lines if (line.number or 0) > earlier_lines]
    printed = passage.crashes[-1] if passage.crashes else None
    if not printed or not _ends_among(printed, lines) or not _is_of(printed, watched) or _is_garbled(printed, lines):
        watched.log = [] if watched.facts.snapshot else lines
        return watched
    passage.crashes.pop()
    if _tells_of_earlier_error(printed, watched):
        printed.process.name = printed.process.name or watched.process.name
        printed.process.pid = watched.process.pid
        return printed
    watched.stacks[:0] = printed.stacks
    watched.java_frames = printed.java_frames
    if not watched.facts.snapshot:
        said = {line.text for line in printed.statements}
        watched.statements = printed.statements + [line for line in watched.statements if line.text not in said]
        watched.message, watched.log = (
            printed.message or watched.message,
            [line for line in printed.log if (line.number or 0) > earlier_lines],
        )
        join_facts(watched, printed)
    return watched


def _ends_among(printed: Crash, lines: list[Line]) -> bool:
    return any((line.number or 0) <= (printed.source.last_line or 0) for line in lines[-_LINES_BEFORE_DEATH:])


def _is_garbled(printed: Crash, lines: list[Line]) -> bool:
    """Interpreters print their stacks a word at a time, so those of two that die at once are mixed up."""
    headings = sum(len(re.findall(_PYTHON_HEADING, line.text)) for line in lines)
    return printed.facts.is_python and headings > 1


def _is_of(printed: Crash, watched: Crash) -> bool:
    if printed.process.pid not in (None, watched.process.pid):
        return False
    if watched.facts.snapshot:
        return bool(printed.script_frames or printed.facts.python_state)
    if printed.signal.name == watched.signal.name or _tells_of_earlier_error(printed, watched):
        return True
    if printed.facts.checker:
        return False
    # A handler may print its own abort, and not the fault that it was called for.
    is_handlers_abort = printed.signal.is_abort and bool(watched.faulting_index)
    return is_handlers_abort or (
        not printed.signal.name
        and (watched.signal.name in _DELIBERATE or bool(printed.frames or watched.faulting_index))
    )


def _tells_of_earlier_error(printed: Crash, watched: Crash) -> bool:
    """A sanitizer or a runtime has found it, and the abort that we saw was only how that ended the program."""
    if not watched.signal.is_abort:
        return False
    if printed.facts.checker:
        return any(re.search(_SANITIZER, f"{frame.function} {frame.module}") for frame in watched.frames)
    return bool(printed.frames) and printed.signal.name not in (None, "SIGABRT")


def is_copy(printed: Crash, watched: Crash) -> bool:
    """A parent tells of its child's death afterwards, or passes on what that has printed."""
    if printed.process.pid and printed.frames:
        return printed.process.pid == watched.process.pid and not printed.facts.checker
    if printed.message and printed.signal.name in (None, "SIGABRT"):
        return (
            printed.message.startswith(watched.message)
            if watched.message
            else printed.signal.name == watched.signal.name
        )
    # After a handler, the parent sees the signal that the handler ended with.
    return printed.signal.name in (watched.signal.name, "SIGABRT") or not (printed.signal.name or printed.frames)
