"""A stack that was taken while the program hung."""

from collections.abc import Iterator

from crashtriage.model import Crash
from crashtriage.rules import phrases, questions
from crashtriage.rules.finding import Finding

_DEEPEST_WAIT = 4
_ALLOCATORS = ("allocators", "deallocators")


def blocked_thread(crash: Crash) -> Iterator[Finding]:
    """One stack cannot show that the wait never ends, so this is only a lead."""
    if crash.signal.name or crash.message or crash.facts.cpu_exception or questions.is_abort(crash):
        return
    if crash.facts.waits:
        return  # The lock's holder is known, which tells more.
    frames = questions.frames_above_blame(crash)
    top = crash.frames[:_DEEPEST_WAIT]
    if (wait := questions.frame_among(top, "lock_waits")) and wait.is_in_handler:
        is_reentered = questions.frame_among(top, *_ALLOCATORS) and questions.frame_among(frames, *_ALLOCATORS)
        summary = "The thread waits for a lock inside a signal handler."
        yield Finding("deadlock", "likely" if is_reentered else "possible", summary, [phrases.on_stack(wait)])
    elif wait := questions.frame_among(frames[:_DEEPEST_WAIT], "lock_waits"):
        summary = f"The thread waits for a lock{phrases.where(crash)}. If it stays there, that is a deadlock."
        yield Finding("deadlock", "possible", summary, [phrases.on_stack(wait)])
