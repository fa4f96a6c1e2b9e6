"""An access or a call through null."""

import re
from collections.abc import Iterator

from crashtriage.model import Confidence, Crash, Evidence, Frame
from crashtriage.rules import phrases, pointers, questions
from crashtriage.rules.finding import Finding

_LARGEST_NEGATIVE_OFFSET = 256
_NULL_CALL_STEPS = ["Find the callback, virtual table or dlsym result that is called there, and why it was never set."]


def null_pointer(crash: Crash) -> Iterator[Finding]:
    if not questions.is_fault(crash) or questions.signal_code(crash) in ("BUS_ADRALN", "BUS_ADRERR"):
        return
    address, top = questions.fault_address(crash), crash.faulting_frame
    stated = crash.facts.null_pointer or crash.facts.bad_address
    evidence = phrases.access_evidence(crash) + ([phrases.said(stated)] if stated else [])
    if crash.pc == 0 or (top and top.pc == 0 and not (top.module or top.function or address)):
        summary = f"A null function pointer was called{phrases.where(crash)}."
        yield Finding("null-dereference", "confirmed", summary, [Evidence("the pc is 0"), *evidence], _NULL_CALL_STEPS)
    elif _is_named_and_null(crash) and (address is None or address >= questions.NULL_PAGE):
        # The report has no address, or a large index has carried it far from null.
        summary = f"{phrases.access_noun(crash)} went through a null pointer{phrases.where(crash)}."
        yield Finding("null-dereference", "confirmed", summary, evidence)
    elif address is None and not crash.facts.null_pointer:
        yield from _null_argument(crash, evidence)
        yield from _printed_null(crash, evidence)
    elif pointers.is_small_integer(crash):
        summary = f"{address or 0:#x} may be the address of a member of a large object whose pointer is null."
        yield Finding("null-dereference", "possible", summary, evidence, is_aside=True)
    elif confidence := _nearness_to_null(crash, address):
        offset = f" (at {address:#x})" if address else ""
        summary = f"{phrases.access_noun(crash)} went through a null pointer{offset}{phrases.where(crash)}."
        yield Finding("null-dereference", confidence, summary, evidence)


def _is_named_and_null(crash: Crash) -> bool:
    return crash.pointer is not None and crash.pointer.value == 0 and crash.pointer.type is not None


def _nearness_to_null(crash: Crash, address: int | None) -> Confidence | None:
    """How sure it is that the address comes from null. With no address, there is only the report's word for it."""
    if not questions.is_accidental_fault(crash):
        return "possible" if (address or 0) < questions.NULL_PAGE else None
    if address is None:
        return "likely"
    if not crash.signal.code and not crash.facts.null_pointer and not crash.access:
        # Without the code, this may be the pid of a sender, or the 0 that x86 gives for any impossible address.
        if address and address == crash.process.pid:
            return None
        if address == 0 and crash.arch in (None, "x86_64") and not crash.facts.bad_address:
            return "likely"
    if address < questions.NULL_PAGE or questions.base_value(crash) == 0:
        return "confirmed"
    # -1 is left out: it is what mmap returns on failure.
    is_32_bit = crash.pointer_bits == 32 or (
        not crash.arch and 0 < max((frame.pc or 0 for frame in crash.frames), default=0) < 1 << 32
    )
    is_just_below = any(
        1 < (1 << bits) - address <= _LARGEST_NEGATIVE_OFFSET for bits in ((32,) if is_32_bit else (56, 64))
    )
    return "likely" if address < questions.NEVER_MAPPED or is_just_below else None


def null_call_without_signal(crash: Crash) -> Iterator[Finding]:
    """No code runs at address 0, so a stack that stands there has just faulted, whether or not the paste says so."""
    top = crash.frames[0] if len(crash.frames) > 1 and not questions.is_fault(crash) else None
    if top and not crash.signal.name and top.number == 0 and top.pc == 0 and not top.module and not top.function:
        summary = f"A null function pointer was called{phrases.where(crash)}."
        yield Finding(
            "null-dereference", "likely", summary, [Evidence("the pc is 0", top.report_line)], _NULL_CALL_STEPS
        )


def _null_argument(crash: Crash, evidence: list[Evidence]) -> Iterator[Finding]:
    """A debugger prints no fault address, but it does print arguments."""
    frames = [frame for frame in crash.frames[: (crash.blame or 0) + 1] if not frame.is_in_handler]
    for frame in frames:
        near_null = frame.argument_facts.near_null if frame.argument_facts else []
        # A member's `this` is a little past the null that holds it.
        nulls = [(name, value) for name, value in near_null if name == "this" or not int(value, 16)]
        for name, value in nulls:
            is_used = _uses(crash, frame, name)
            # Many functions take a pointer that may be null.
            is_doubtful = not is_used and (len(nulls) > 1 or bool(crash.source_lines) or frame is not frames[0])
            used = "used" if is_used else "may have used"
            summary = f"{phrases.name_of(frame)} was called with {name}={value}, and {used} that null pointer."
            shown = [*evidence, Evidence(f"{phrases.label_of(frame)} has {name}={value}", frame.report_line)]
            yield Finding("null-dereference", "likely" if is_used else "possible", summary, shown, is_aside=is_doubtful)


def _printed_null(crash: Crash, evidence: list[Evidence]) -> Iterator[Finding]:
    """The user has asked the debugger for a pointer's value."""
    for expression, report_line in crash.facts.null_values:
        shown = [*evidence, Evidence(f"the debugger prints {expression} as a null pointer", report_line)]
        if expression == "this" or _source_dereferences(crash, expression):
            summary = f"{expression} is null{phrases.where(crash)}, and the line that faulted uses it."
            yield Finding("null-dereference", "likely", summary, shown)
        else:
            summary = f"{expression} is null, and may have been used{phrases.where(crash)}."
            yield Finding("null-dereference", "possible", summary, shown, is_aside=bool(crash.source_lines))


def _uses(crash: Crash, frame: Frame, name: str) -> bool:
    """Whether the frame is seen to dereference the argument, or is of a function that always does."""
    if name == "this" or (frame.is_runtime and re.search("str|mem|mutex|_IO_", phrases.name_of(frame))):
        return True
    is_only_null = frame.argument_facts is not None and len(frame.argument_facts.near_null) == 1
    if frame is crash.blamed_frame and crash.blame == 1 and is_only_null:
        return questions.frame_among(crash.frames[:1], "string_readers") is not None
    if questions.frame_among([frame], "locks") and name.endswith(("lock", "mutex")):
        return True
    return _source_dereferences(crash, name)


def _source_dereferences(crash: Crash, expression: str) -> bool:
    """Whether the blamed line goes through the pointer, without testing it first or only declaring it."""
    line = next((line.text for line in crash.source_lines if line.is_blamed), "")
    # A function on one line declares its parameters there too.
    line = re.sub(r"^\s*[\w:<>*&]+ [\w:*&]+\([^()]*\) ?(?:const )?\{", "", line)
    pointer = rf"(?<![\w.])(?<!->){re.escape(expression)}(?!\w)"
    is_tested = re.search(rf"{pointer} ?(?:&&|\|\||\?|[!=]=)", line) and not re.search(rf"\*{pointer}", line)
    is_declared = re.match(rf"(?!return|else)[\w:<> ]+\*{pointer} ?=", line.strip())
    return not is_tested and not is_declared and re.search(rf"\*{pointer}|{pointer}(?:->|\[)", line) is not None
