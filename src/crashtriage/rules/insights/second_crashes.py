"""A death while an earlier signal was being handled, by the program or by a crash SDK."""

from crashtriage.model import Crash, Frame
from crashtriage.model.verdicts import Step
from crashtriage.rules import phrases, questions
from crashtriage.rules.catalogue import names
from crashtriage.rules.finding import Finding
from crashtriage.rules.frame_kinds import is_listed, is_runtime, may_handle_signal
from crashtriage.rules.insights.insight import MEMORY_FAULTS, Insight

_NEAR_THE_TOP = 6
_BE_SAFE = "Have the handler only set a flag or write to a pipe. malloc, printf, locks and exit are not safe in one."


def in_signal_handler(crash: Crash, finding: Finding) -> Insight | None:
    """A handler that only prints the stack and raises the same signal again changes nothing."""
    if finding.cause == "stack-overflow" and sum(frame.returns_from_signal for frame in crash.frames) > 1:
        sentence = "A signal handler sets off the signal that it handles, and so runs again and again."
        step = "Have the handler restore the default action (SA_RESETHAND) before anything else."
        return Insight(sentence, [], [step], replaces_advice=True)
    if finding.cause == "deadlock" and crash.facts.waits:
        return None  # The handler is a watchdog's.
    handler = [frame for frame in crash.frames if frame.is_in_handler]
    own = [frame for frame in handler if not is_runtime(frame) and frame.function]
    interrupted = crash.frames[len(handler) :]
    if not own or not interrupted or questions.frame_among(interrupted[:_NEAR_THE_TOP], "abort"):
        return None
    found = _handler_at_fault(crash, finding, phrases.name_of(own[-1]), handler, interrupted)
    return found and found._replace(evidence=[phrases.on_stack(own[-1], ", a signal handler")], replaces_advice=True)


def _handler_at_fault(
    crash: Crash, finding: Finding, name: str, handler: list[Frame], interrupted: list[Frame]
) -> Insight | None:
    top, below = handler[:_NEAR_THE_TOP], phrases.place_of(crash.blamed_frame or interrupted[0])
    has_aborted = questions.frame_among(top, "abort") is not None
    is_vague = finding.cause in ("abort", "invalid-access", "unknown")
    if not has_aborted and not questions.is_fault(crash) and questions.frame_among(top, "lock_waits", "locks"):
        sentence = f"The signal handler {name} waits for a lock, which the code that it interrupted may be holding."
        return Insight(sentence, [], [_BE_SAFE, "@all-threads"], headline="The program hung.")
    if questions.frame_among(interrupted[:2], "waits") or questions.frame_among(handler, "exits"):
        sentence = f"The crash is inside the signal handler {name}, which ran on top of {below}."
        return Insight(sentence, [], [_BE_SAFE, "@memory-checker"], headline="The program crashed." if is_vague else "")
    if has_aborted and crash.signal.name == "SIGABRT" and not crash.message:
        sentence = (
            f"It was handling an earlier signal that came in {below}. Unless that was a timer's or a request to stop, "
            "it is the real crash, most likely a SIGSEGV."
        )
        step = Step("Run it under a debugger, which stops at the first signal, before the handler.", "send")
        return Insight(sentence, [], [step, "@memory-checker"], headline=f"The signal handler {name} aborted.")
    if crash.facts.printer in ("gdb", "lldb") and not has_aborted and questions.is_fault(crash):
        sentence = f"It had interrupted {below}. If it handles crashes, an earlier fault there is the real one."
        headline = f"The signal handler {name} crashed, in {phrases.place_of(handler[0])}."
        return Insight(sentence, [], [_BE_SAFE, "@memory-checker"], headline=headline)
    return None


def in_crash_reporter(crash: Crash, finding: Finding) -> Insight | None:
    if finding.cause not in MEMORY_FAULTS or not crash.faulting_frame or not questions.is_accidental_fault(crash):
        return None
    # An SDK's hook for a throw or a thread's start stands in healthy stacks too, but never at their top.
    frames = questions.frames_outside_handler(crash)
    first = next((frame for frame in frames if not is_listed(frame, "libc_functions", "copies", "fills")), None)
    if not first or not (first.module in names("crash_sdk_modules") or is_listed(first, "crash_sdk_functions")):
        return None
    sentence = f"That is crash-reporting code ({first.module or phrases.name_of(first)})"
    is_called_by_app = any(
        (frame.function or "").startswith("Java_") or (frame.module != first.module and not frame.is_runtime)
        for frame in frames
    )
    if is_called_by_app and not any(map(may_handle_signal, frames)):
        return Insight(f"{sentence}, which the app had called.", [phrases.on_stack(first)], [Step("Update that SDK.")])
    sentence += ", which was probably handling an earlier crash. That first crash is the real one, and this hides it."
    step = "Turn the crash reporter off and reproduce it, to see the first crash. Then update the reporter."
    return Insight(sentence, [phrases.on_stack(first)], [Step(step, "try")], replaces_advice=True)
