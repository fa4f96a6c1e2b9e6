"""A process that was stopped while it ran, and threads that wait for each other."""

from collections.abc import Iterator
from dataclasses import replace

from crashtriage.model import Confidence, Crash, Evidence, Frame
from crashtriage.model.frames import Wait, cycle_among
from crashtriage.model.verdicts import Step
from crashtriage.rules import phrases, questions
from crashtriage.rules.finding import Finding
from crashtriage.rules.frame_kinds import is_helper, own_inline

_MOST_THREADS_NAMED = 4
_NEAR_THE_TOP = 6
_CAUSES_BY_SIGNAL = {"SIGABRT": "abort", "SIGSEGV": "invalid-access", "SIGBUS": "invalid-access"}
_LOCKS = {"mutex": "mutex", "rwlock": "read-write lock"}


def lock_cycle(crash: Crash) -> Iterator[Finding]:
    """Each thread waits, with no time limit, for what the next one holds."""
    if not (cycle := cycle_among(crash.facts.waits)):
        return
    first = cycle[0]
    if len(cycle) == 1:
        summary = f"Thread {first.tid} waits{_in(first.frames)} for {_lock(first)}, which it holds itself."
        step = "Find where this thread took it before: in a caller, or on a path that returned without unlocking."
    else:
        clauses = [f"thread {wait.tid} waits{_in(wait.frames)} {_for(wait)}" for wait in cycle[:_MOST_THREADS_NAMED]]
        summary = f"{len(cycle)} threads wait for each other: {'; '.join(clauses)}."
        step = "Take these locks in one fixed order, or together with std::scoped_lock."
        if any(wait.kind == "join" for wait in cycle):
            step = "Release the lock before joining a thread that needs it."
    # Some programs have one thread lock a mutex twice, for another to unlock it.
    may_be_handed_over = len(cycle) == 1 and crash.facts.thread_count > len(crash.facts.waits)
    confidence: Confidence = "likely" if may_be_handed_over else "confirmed"
    yield _as_it_bears_on(crash, Finding("deadlock", confidence, summary, _evidence(cycle), [step]))


def abandoned_lock(crash: Crash) -> Iterator[Finding]:
    if not (wait := next((wait for wait in crash.facts.waits if not wait.is_holder_alive), None)):
        return
    summary = (
        f"Thread {wait.tid} waits{_in(wait.frames)} for {_lock(wait)}, whose holder, thread {wait.holder}, is gone: it "
        "ended without unlocking, or this process was forked while the lock was held."
    )
    steps = [
        "Unlock on every path, with std::lock_guard or the like.",
        "After fork() in a program with threads, call only exec, or take the lock in a pthread_atfork handler.",
    ]
    yield _as_it_bears_on(crash, Finding("deadlock", "likely", summary, _evidence([wait]), steps))


def _as_it_bears_on(crash: Crash, finding: Finding) -> Finding:
    """A deadlock explains a stop from outside, and probably a watchdog's abort. It explains no fault."""
    if crash.facts.snapshot:
        return finding
    if questions.is_abort(crash) and not crash.message:
        finding.confidence = "likely"
    else:
        finding.confidence, finding.is_aside = "possible", True
    return finding


def still_running(crash: Crash) -> Iterator[Finding]:
    """One look cannot tell a program that hangs from one that is slow."""
    snapshot = crash.facts.snapshot
    if not snapshot or crash.message:
        return
    opening = "Its time was up" if snapshot == "timeout" else "It had not crashed when this dump was taken"
    opening = (
        f"It had not crashed, but was ended from outside with {crash.signal.name}" if crash.signal.name else opening
    )
    vague_cause = _CAUSES_BY_SIGNAL.get(crash.signal.name or "", "unknown")
    wait = next((wait for wait in crash.facts.waits if wait.tid == crash.process.tid), None)
    holder = next((thread for thread in crash.other_threads if wait and thread.tid == wait.holder), None)
    call = _library_call(crash)
    evidence = [phrases.on_stack(frame) for frame in (call, crash.blamed_frame) if frame]
    step = Step("Take another look a little later. What stands at the same place both times is stuck.", "send")
    if crash.signal.is_abort:
        step = Step("Look in the system's log for a watchdog or a timeout at that moment.", "send")
    if wait and holder:
        summary = (
            f"{opening}. The program waits{_in(wait.frames)} {_for(wait)}, and that thread is{_in(holder.frames)}."
        )
        cause = vague_cause if wait.kind == "join" else "deadlock"
        yield Finding(cause, "possible", summary, evidence + _evidence([wait]), [step])
    else:
        calling = f", in a call of {phrases.libc_name(call)}" if call else ""
        summary = f"{opening}. The program stood{_in(crash.frames)}{calling}."
        yield Finding(vague_cause, "possible", summary, evidence, [step, "@names"])


def _library_call(crash: Crash) -> Frame | None:
    above = crash.frames[: crash.blame or 0]
    return above[-1] if above and above[-1].function and len(above) <= _NEAR_THE_TOP else None


def _lock(wait: Wait) -> str:
    name = f"`{phrases.without_backticks(wait.name)}`" if wait.name else f"at {wait.address:#x}"
    return f"the {_LOCKS[wait.kind]} {name}"


def _for(wait: Wait) -> str:
    if wait.kind == "join":
        return f"for thread {wait.holder} to end"
    return f"for {_lock(wait)}, which thread {wait.holder} holds"


def _in(frames: list[Frame]) -> str:
    """The program's own line. The C++ library's lock functions are usually inlined into it."""
    own = next((frame for frame in frames if not frame.is_runtime and not is_helper(frame)), None)
    if not own:
        return f" in {phrases.place_of(frames[0])}" if frames else ""
    return f" in {phrases.place_of(own_inline(own) or replace(own, inlines=()))}"


def _evidence(waits: list[Wait]) -> list[Evidence]:
    locks = [wait for wait in waits[:_MOST_THREADS_NAMED] if wait.kind != "join"]
    return [Evidence(f"{_lock(wait)} records thread {wait.holder} as its owner") for wait in locks]
