"""A stack that has run out, by the fault's distance from the stack pointer and by recursion."""

import re
from collections.abc import Iterator

from crashtriage.model import Confidence, Crash, Evidence
from crashtriage.names import Cycle, recursion
from crashtriage.rules import facts
from crashtriage.rules.finding import Finding

_LARGEST_FRAME = 1 << 16
_AT_STACK_POINTER = 256
_DEEP_STACK = 1000
_MANY_REPEATS = 8
_unreadable_stack = re.compile(r"Cannot access memory at address 0x7ff(?:\w{6}f\w\w\b|fff[0-9a-e])")

Sign = tuple[Confidence, list[Evidence]]


def exhausted_stack(crash: Crash) -> Iterator[Finding]:
    frames = crash.frames
    depth = max(len(frames) + crash.frames_omitted, (frames[-1].number or 0) if frames else 0)
    is_deep = depth >= _DEEP_STACK
    is_stated = facts.statement_with(crash, "stack-overflow") is not None
    if not is_stated and not (_may_be_on_stack(crash) if facts.is_fault(crash) else is_deep and not crash.signal.name):
        return
    sign: Sign | None = ("confirmed", []) if is_stated else _sign_in_fault(crash)
    confidence, evidence = sign or ("likely", [])
    cycle = recursion([frame.function or frame.pc for frame in frames])
    if cycle and (is_deep or (cycle.repeats >= _MANY_REPEATS and (sign or _reaches_the_end(cycle, len(frames))))):
        first = frames[cycle.start]
        evidence.append(Evidence(f"{facts.name_of(first)} recurs at least {cycle.repeats:,} times", first.report_line))
        summary = f"The stack ran out in a runaway recursion through {facts.place_of(first)}."
        steps = [f"Find why the recursion through {facts.name_of(first)} does not end, or bound its depth."]
        yield Finding("stack-overflow", "likely" if confidence == "possible" else confidence, summary, evidence, steps)
    elif sign or is_deep:
        evidence += (
            [Evidence(f"the stack is at least {depth:,} frames deep", frames[-1].report_line)] if is_deep else []
        )
        yield Finding("stack-overflow", confidence, f"The stack ran out{facts.where(crash)}.", evidence)


def _reaches_the_end(cycle: Cycle, frame_count: int) -> bool:
    """The report was cut off inside the recursion. One that ends in sight had a bound."""
    return cycle.start + cycle.length * (cycle.repeats + 1) > frame_count


def _may_be_on_stack(crash: Crash) -> bool:
    address = facts.fault_address(crash)
    if crash.signal.code == "BUS_ADRALN" or address is None:
        return crash.signal.code != "BUS_ADRALN"
    is_near = crash.sp is None or abs(address - crash.untagged(crash.sp)) <= _LARGEST_FRAME
    return is_near and address >= facts.NEVER_MAPPED and address != crash.pc


def _sign_in_fault(crash: Crash) -> Sign | None:
    address, access = facts.fault_address(crash), crash.access
    if address is not None and crash.sp is not None:
        distance = address - crash.untagged(crash.sp)
        side = f"{abs(distance):,} bytes {'above' if distance > 0 else 'below'}" if distance else "at"
        evidence = [Evidence(f"the fault address is {side} the stack pointer", crash.signal.report_line)]
        if abs(distance) <= _AT_STACK_POINTER:
            return "confirmed", evidence
        # Far above the stack pointer lies the stack's other end, whose first bad byte a runaway copy stops at.
        if distance > 0 and address % facts.NULL_PAGE == 0:
            return None
        return "likely" if distance < facts.NULL_PAGE else "possible", evidence
    # A vector store to the stack also faults when the stack is only misaligned.
    if access and access.kind == "write" and access.base in ("sp", "rsp", "esp") and (access.alignment or 0) < 16:
        return "likely", facts.access_evidence(crash)
    if crash.frames and _unreadable_stack.search(crash.frames[0].arguments or ""):
        return "likely", [
            Evidence("the debugger cannot read the top frame's own variables", crash.frames[0].report_line)
        ]
    return None
