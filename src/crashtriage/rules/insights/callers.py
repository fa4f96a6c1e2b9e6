"""How sure the blamed frame is and, if it has no name, what its code tells and the nearest caller that has one."""

from crashtriage.model import Crash
from crashtriage.rules import ownership, phrases, questions
from crashtriage.rules.insights.insight import Insight


def by_scanning(crash: Crash) -> Insight | None:
    blamed = crash.blamed_frame
    if not blamed or blamed.trust != "scan":
        return None
    has_libraries = all(frame.elf_address is not None for frame in crash.frames[: crash.blame] if frame.module)
    return Insight(
        "That place was found by scanning the stack, so it may be wrong.", [], [] if has_libraries else ["@libraries"]
    )


def what_it_uses(crash: Crash) -> Insight | None:
    """The other kinds of hint stand beside the frame's address, wherever that is named."""
    hint = crash.blamed_frame.hint if crash.blamed_frame else None
    if hint and hint.kind == "string":
        return Insight(f'That function has no name, but a hint: it uses the string "{hint.text}".')
    if hint and hint.kind == "calls":
        return Insight(f"That function has no name, but a hint: it calls {hint.text}.")
    return None


def nearest_name(crash: Crash) -> Insight | None:
    """A stripped library still names its exports, and Java names the method that called it."""
    blamed = crash.blamed_frame
    if crash.owner in ("system", "driver") or (blamed and blamed.function):
        return None
    callers = (frame for frame in crash.frames[crash.blame :] if blamed and frame.module == blamed.module)
    if export := next((frame for frame in callers if frame.function and not frame.is_runtime), None):
        return Insight(f"It was reached through {phrases.name_of(export)}.", [phrases.on_stack(export)])
    below = (frame for frame in crash.frames[crash.blame :] if blamed and frame.module != blamed.module)
    caller = questions.first_own_frame(below)
    if caller and ".so" in (caller.module or "") and ownership.origin_of(caller, crash.facts.platform) == "app":
        return Insight(f"It was called from {phrases.place_of(caller)}.", [phrases.on_stack(caller)])
    if not crash.java_caller:
        return None
    return Insight(f"It was called from Java's {crash.java_caller}." if blamed else f"Java was in {crash.java_caller}.")
