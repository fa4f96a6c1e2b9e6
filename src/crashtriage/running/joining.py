"""Makes one crash of a death that we have watched and of what was printed about it."""

import re

from crashtriage.model import Crash
from crashtriage.reports.merging.joining import join_facts
from crashtriage.running.transcript import Passage

# A report is of this death only if no more lines than this were printed after it.
_LINES_BEFORE_DEATH = 30
_SANITIZER = r"__sanitizer|lib[almt]san\.|libubsan|libhwasan|libclang_rt"
# The signals that follow last words.
_DELIBERATE = ("SIGABRT", "SIGTRAP", "SIGILL")


def with_last_words(watched: Crash, passage: Passage) -> Crash:
    """Takes the death's own report, if there is one, out of the passage."""
    printed = passage.crashes[-1] if passage.crashes else None
    last_line = (passage.last_lines[-1].number or 0) if passage.last_lines else 0
    is_recent = printed is not None and last_line - (printed.source.last_line or 0) <= _LINES_BEFORE_DEATH
    if not printed or not is_recent or not _is_of(printed, watched):
        watched.log = [] if watched.facts.snapshot else passage.last_lines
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
        watched.message, watched.log = printed.message or watched.message, printed.log
        join_facts(watched, printed)
    return watched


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


def is_copy(printed: Crash, watched: list[Crash]) -> bool:
    """A parent tells of its child's death afterwards, or passes on what that has printed."""
    for crash in watched:
        if printed.process.pid and printed.frames:
            if printed.process.pid == crash.process.pid and not printed.facts.checker:
                return True
        elif printed.signal.name:
            # After a handler, the parent sees the signal that the handler ended with.
            if printed.signal.name == crash.signal.name or (printed.signal.is_abort and not printed.message):
                return True
        elif printed.message and crash.message and printed.message.startswith(crash.message):
            return True
    return False
