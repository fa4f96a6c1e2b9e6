"""An access or a call through null."""

import re
from collections.abc import Iterator

from crashtriage.model import Confidence, Crash, Evidence, Frame
from crashtriage.rules import facts
from crashtriage.rules.finding import Finding

_LARGEST_NEGATIVE_OFFSET = 256
_small_argument = re.compile(r"(?<![\w@])(\w{1,64})=(?:\w{1,64}@entry=)?(0x0{0,16}[0-9a-f]{1,3})\b")


def null_pointer(crash: Crash) -> Iterator[Finding]:
    if not facts.is_fault(crash) or crash.signal.code in ("BUS_ADRALN", "BUS_ADRERR"):
        return
    address, top = facts.fault_address(crash), crash.faulting_frame
    stated = facts.statement_with(crash, "null pointer", "zero page", "not stack'd", "EXC_BAD_ACCESS")
    evidence = facts.access_evidence(crash) + ([facts.said(stated)] if stated else [])
    if crash.pc == 0 or (top and top.pc == 0 and not top.module and not address):
        summary = f"A null function pointer was called{facts.where(crash)}."
        steps = ["Find the callback, virtual table or dlsym result that is called there, and why it was never set."]
        yield Finding("null-dereference", "confirmed", summary, [Evidence("the pc is 0"), *evidence], steps)
    elif address is None and not (stated and "null pointer" in stated.text):
        yield from _null_argument(crash, evidence)
    elif confidence := "likely" if address is None else _nearness_to_null(crash, address):
        offset = f" (at {address:#x})" if address else ""
        summary = f"{facts.access_noun(crash)} went through a null pointer{offset}{facts.where(crash)}."
        yield Finding("null-dereference", confidence, summary, evidence)


def _nearness_to_null(crash: Crash, address: int) -> Confidence | None:
    if address < facts.NULL_PAGE or facts.base_value(crash) == 0:
        return "confirmed"
    # -1 is left out: it is what mmap returns on failure.
    is_just_below = any(1 < (1 << bits) - address <= _LARGEST_NEGATIVE_OFFSET for bits in (32, 56, 64))
    return "likely" if address < facts.NEVER_MAPPED or is_just_below else None


def _null_argument(crash: Crash, evidence: list[Evidence]) -> Iterator[Finding]:
    """A debugger prints no fault address, but it does print arguments."""
    for frame in crash.frames[: (crash.blame or 0) + 1]:
        small = _small_argument.findall(frame.arguments or "")
        # A member's `this` is a little past the null that holds it.
        nulls = [(name, value) for name, value in small if name == "this" or not int(value, 16)]
        for name, value in nulls:
            is_used = _uses(crash, frame, name)
            # Many functions take a pointer that may be null.
            is_doubtful = not is_used and (len(nulls) > 1 or bool(crash.source_lines) or frame is not crash.frames[0])
            used = "used" if is_used else "may have used"
            summary = f"{facts.name_of(frame)} was called with {name}={value}, and {used} that null pointer."
            shown = [*evidence, Evidence(f"frame #{frame.number} has {name}={value}", frame.report_line)]
            yield Finding("null-dereference", "likely" if is_used else "possible", summary, shown, is_aside=is_doubtful)


def _uses(crash: Crash, frame: Frame, name: str) -> bool:
    if name == "this" or (frame.is_runtime and re.search("str|mem|mutex|_IO_", facts.name_of(frame))):
        return True
    line = next((line.text for line in crash.source_lines if line.is_blamed), "")
    return re.search(rf"\*{name}\b|\b{name}(?:->|\[)", line) is not None
