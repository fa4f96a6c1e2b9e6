"""Which argument of a call was the bad one, by the registers or by a debugger's list."""

import re
from itertools import takewhile

from crashtriage.model import Crash, Evidence, Frame
from crashtriage.names import bare_name
from crashtriage.rules import phrases, pointers, questions
from crashtriage.rules.finding import Finding
from crashtriage.rules.insights.insight import Insight


def null_in_call(crash: Crash, finding: Finding) -> Insight | None:
    """Which argument is the null one."""
    top, address, blamed = crash.faulting_frame, questions.fault_address(crash), crash.blamed_frame
    if finding.cause != "null-dereference" or not top or not top.function or address is None:
        return None
    pointer = crash.pointer
    if pointer and pointer.value is not None and (pointer.expression or pointer.given or pointer.passed):
        return None  # The binary tells more than the registers do.
    name = phrases.libc_name(top)
    if top is not blamed and questions.frame_among([top], "string_readers"):
        if not address:
            return Insight(f"{name} was given a null string, such as an unchecked result of getenv or of a lookup.")
        sentence = (
            f"{'A %s in a format' if _is_under_printf(crash) else name} was given {address} as a string: either a "
            "small integer in place of a pointer, or an array in an object that is null."
        )
        return Insight(sentence, casts_doubt=True)
    if address and questions.frame_among([top], "locks"):
        return Insight(f"The lock is a member, at about offset {address:#x}, of an object whose pointer is null.")
    if top is not blamed and (side := pointers.null_side_of_copy(crash)):
        return Insight(f"The {side} that was given to {name} is null.")
    first = pointers.argument(crash, 0)
    is_method = "::" in bare_name(top.function) and top.language == "c++"
    is_through_first = not crash.access or not crash.access.base or questions.base_value(crash) == first
    # Further into a function, the register has probably been given another value.
    is_at_start = top.function_offset is not None and top.function_offset <= pointers.PROLOGUE_BYTES
    caller = questions.first_own_frame(crash.frames[crash.frames.index(top) + 1 :])
    if first == 0 and is_method and is_through_first and is_at_start and caller:
        sentence = (
            "Its first argument, which for a method is the object, is null: the mistake is in its caller, "
            f"{phrases.place_of(caller)}."
        )
        step = (
            f"Find why the object is null in {phrases.name_of(caller)}: not yet made, failed to load, or already "
            "released."
        )
        return Insight(sentence, [phrases.on_stack(caller)], [step], replaces_advice=True)
    return None


def zero_divisor(crash: Crash, finding: Finding) -> Insight | None:
    arguments = crash.frames[0].argument_facts if crash.frames and finding.cause == "arithmetic-error" else None
    zeros = [name for name, value in arguments.integers if value == 0] if arguments else []
    line = next((line.text for line in crash.source_lines if line.is_blamed), None)
    if len(zeros) != 1 or (line and not re.search(rf"[/%].*\b{zeros[0]}\b", line)):
        return None
    sentence = f"{phrases.name_of(crash.frames[0])} was called with {zeros[0]}=0."
    if re.search(r"_Mod_range_hashing|_M_bucket_index", crash.frames[0].function or ""):
        sentence += " A hash table with no buckets has not been constructed yet, or has been destroyed or zeroed."
    return Insight(sentence, [Evidence(f"frame #0 has {zeros[0]}=0", crash.frames[0].report_line)])


def null_handed_down(crash: Crash, finding: Finding) -> Insight | None:
    """A debugger shows the null in each frame that passed it on, so the first without one is where it came from."""
    if finding.cause != "null-dereference" or crash.blame is None or (crash.pointer and crash.pointer.passed):
        return None
    passers = list(takewhile(_null_arguments, crash.frames[crash.blame :]))
    source = questions.first_own_frame(crash.frames[crash.blame + len(passers) :])
    if not passers or not source or not source.function or len(nulls := _null_arguments(passers[0])) > 1:
        return None
    step = f"If {nulls[0]} must not be null, look at where {phrases.place_of(source)} gets it."
    subject = "It" if f" {nulls[0]}=" in finding.summary else f"The argument {nulls[0]} is null, and"
    sentence = f"{subject} came from {phrases.place_of(source)}."
    return Insight(sentence, [phrases.on_stack(source)], [step])


def _null_arguments(frame: Frame) -> list[str]:
    near_null = frame.argument_facts.near_null if frame.argument_facts else []
    return [name for name, value in near_null if name == "this" or not int(value, 16)]


def _is_under_printf(crash: Crash) -> bool:
    return any("printf" in (frame.function or "") for frame in questions.frames_above_blame(crash))


def bad_buffer(crash: Crash, finding: Finding) -> Insight | None:
    """The C library's copies and string functions only use what they are given."""
    top, address = crash.faulting_frame, questions.fault_address(crash)
    if finding.cause not in ("invalid-access", "unknown") or not top or crash.signal.was_sent or crash.message:
        return None
    name, evidence = phrases.libc_name(top), [phrases.on_stack(top)]
    is_copy = questions.frame_among([top], "copies", "fills")
    is_string = questions.frame_among([top], "string_readers")
    if is_string and _is_under_printf(crash):
        sentence = "printf was measuring a %s argument that is no valid string."
        step = "Match each %s in that format with its argument (-Wformat), and check that the string is still alive."
        return Insight(sentence, evidence, [step])
    if (is_copy or is_string) and address and address % questions.NULL_PAGE == 0:
        sentence = (
            f"That is the first byte of a page, so {name} ran past the end of its buffer, or the buffer was released."
        )
        return Insight(sentence, evidence, ["@bounds"])
    if (
        is_copy
        and address
        and crash.signal.code == "SEGV_ACCERR"
        and 0 <= address - (pointers.argument(crash, 0) or 0) < 64
    ):
        step = "Look for a copy into a string literal, a const object or a file that is mapped for reading."
        return Insight(f"The destination of {name} is read-only.", evidence, [step], replaces_advice=True)
    if is_copy:
        return Insight(
            f"The fault is inside {name}: the length is larger than a buffer, or a buffer has been freed.",
            evidence,
            ["@bounds"],
        )
    if is_string:
        return Insight(f"The fault is inside {name}, which was given a pointer to no valid string.", evidence)
    return None
