"""A stack that has run out, by the fault's distance from the stack pointer and by recursion."""

import re
from collections.abc import Iterator

from crashtriage.integers import align_up
from crashtriage.model import Confidence, Crash, Evidence, Mapping
from crashtriage.names import Cycle, recursion
from crashtriage.rules import phrases, questions
from crashtriage.rules.finding import Finding

_LARGEST_FRAME = 1 << 16
_AT_STACK_POINTER = 256
_DEEP_STACK = 1000
_MANY_REPEATS = 8
_LARGEST_STACK = 1 << 26
# With more of the program's frames than this above a recursion, the fault may have nothing to do with it.
_MOST_FRAMES_ABOVE_CYCLE = 4

# Something in the fault that points to the stack: how surely, and the evidence.
Sign = tuple[Confidence, list[Evidence]]


def exhausted_stack(crash: Crash) -> Iterator[Finding]:
    frames = crash.frames
    depth = max(len(frames) + crash.frames_omitted, (frames[-1].number or 0) if frames else 0)
    is_deep = depth >= _DEEP_STACK
    is_stated = crash.facts.stack_overflow is not None
    is_possible = _may_be_on_stack(crash) if questions.is_fault(crash) else is_deep and not crash.signal.name
    if not is_stated and not is_possible:
        return
    sign: Sign | None = ("confirmed", []) if is_stated else _sign_in_fault(crash)
    confidence, evidence = sign or ("likely", [])
    # Frames with neither a name nor a pc are not known to be alike.
    cycle = recursion([frame.function or frame.pc or frame.offset or object() for frame in frames])
    if cycle and (is_deep or (cycle.repeats >= _MANY_REPEATS and (sign or _reaches_the_end(cycle, len(frames))))):
        first = frames[cycle.start]
        evidence.append(
            Evidence(f"{phrases.name_of(first)} recurs at least {cycle.repeats:,} times", first.report_line)
        )
        summary = f"The stack ran out in a runaway recursion through {phrases.place_of(first)}."
        steps = [f"Find why the recursion through {phrases.name_of(first)} does not end, or bound its depth."]
        own_above = sum(not frame.is_runtime for frame in frames[: cycle.start])
        if not sign and not is_deep and own_above > _MOST_FRAMES_ABOVE_CYCLE:
            summary = f"The stack may have run out in the recursion through {phrases.place_of(first)}."
            yield Finding("stack-overflow", "possible", summary, evidence, steps, is_aside=True)
            return
        yield Finding("stack-overflow", "likely" if confidence == "possible" else confidence, summary, evidence, steps)
    elif sign or is_deep:
        if is_deep:
            evidence.append(Evidence(f"the stack is at least {depth:,} frames deep", frames[-1].report_line))
        ran_out = "may have run out" if confidence == "possible" else "ran out"
        summary = f"The stack {ran_out}{phrases.where(crash)}"
        if not is_deep and (size := _frame_size(crash)):
            summary += f", in one frame of about {phrases.in_bytes(size)}"
            steps = ["Move the large local array, alloca or variable-length array there to the heap.", "@larger-stack"]
            yield Finding("stack-overflow", confidence, f"{summary}.", evidence, steps)
        else:
            yield Finding("stack-overflow", confidence, f"{summary}.", evidence)


def large_frame(crash: Crash) -> Iterator[Finding]:
    """The line that faulted takes memory from the stack."""
    top = crash.faulting_frame
    line = next((line for line in crash.source_lines if line.is_blamed), None)
    if not top or not line or crash.signal.name != "SIGSEGV" or not _may_be_on_stack(crash):
        return
    sizes = (
        [(name, value) for name, value in top.argument_facts.integers if value >= 1 << 20] if top.argument_facts else []
    )
    if line.text.strip() == "{":
        summary = (
            f"The fault{phrases.where(crash)} is on the function's opening brace, where it sets up its frame: its "
            "local "
            "arrays are probably too large for the stack that is left."
        )
        steps = ["Move the large local arrays there to the heap.", "@larger-stack"]
        yield Finding("stack-overflow", "possible", summary, [phrases.on_stack(top)], steps)
    elif re.search(r"\balloca ?\(", line.text):
        given = f" It was called with {sizes[0][0]}={sizes[0][1]:,}." if sizes else ""
        summary = (
            f"The line that faulted{phrases.where(crash)} calls alloca, which overruns the stack if its size is "
            f"large.{given}"
        )
        steps = ["Bound the size that alloca is given, or take the memory from the heap."]
        yield Finding("stack-overflow", "likely" if sizes else "possible", summary, [phrases.on_stack(top)], steps)


def _frame_size(crash: Crash) -> int | None:
    """Of the top frame, if an unwind table or else the frame pointer shows it to be huge."""
    if crash.facts.is_from_memory:
        return size if (size := crash.facts.frame_bytes or 0) >= _LARGEST_FRAME else None
    frame_pointer = crash.register("x29", "fp") if crash.arch == "arm64" else crash.register("rbp")
    if crash.sp is None or frame_pointer is None:
        return None
    size = crash.untagged(frame_pointer) - crash.untagged(crash.sp)
    return size if _LARGEST_FRAME <= size <= 16 * _LARGEST_STACK else None


def _reaches_the_end(cycle: Cycle, frame_count: int) -> bool:
    """The report was cut off inside the recursion. One that ends in sight had a bound."""
    return cycle.start + cycle.length * (cycle.repeats + 1) > frame_count


def _may_be_on_stack(crash: Crash) -> bool:
    address = questions.fault_address(crash)
    if questions.signal_code(crash) == "BUS_ADRALN":
        return False
    if address is None or _is_inside_frame(crash, address):
        return True
    is_near = crash.sp is None or abs(address - crash.untagged(crash.sp)) <= _LARGEST_FRAME
    return is_near and address >= questions.NEVER_MAPPED and address != crash.pc


def _is_inside_frame(crash: Crash, address: int) -> bool:
    """All between the stack pointer and the frame pointer is one frame, so a fault there shows that it did not fit."""
    frame_pointer = crash.register("x29", "fp") if crash.arch == "arm64" else crash.register("rbp")
    if crash.sp is None or frame_pointer is None:
        return False
    bottom, top = crash.untagged(crash.sp), crash.untagged(frame_pointer)
    return bottom <= address < top <= bottom + _LARGEST_STACK


def _stack_above_guard(crash: Crash, address: int) -> Mapping | None:
    """The stack's mapping, if the address lies just under it and the stack pointer has come that far too."""
    here, sp = crash.mapping_at(address), crash.untagged(crash.sp or 0)
    # The main thread's stack has only a gap under it.
    stack = crash.mapping_at(here.end if here else align_up(address + 1, questions.NULL_PAGE))
    if not stack or stack.permissions != "rw-" or (here and here.permissions != "---") or stack.name.startswith("/"):
        return None
    is_within_frame = -_AT_STACK_POINTER <= address - sp <= _LARGEST_FRAME
    return stack if is_within_frame else None


def _sign_in_fault(crash: Crash) -> Sign | None:
    address, access = questions.fault_address(crash), crash.access
    if probe := questions.frame_among(questions.frames_above_blame(crash)[:1], "stack_probes"):
        return "likely", [phrases.on_stack(probe, ", which touches each page of a large new frame")]
    if address is not None and crash.sp is not None:
        distance = address - crash.untagged(crash.sp)
        side = f"{abs(distance):,} bytes {'above' if distance > 0 else 'below'}" if distance else "at"
        evidence = [Evidence(f"the fault address is {side} the stack pointer", crash.signal.report_line)]
        if stack := _stack_above_guard(crash, address):
            size = phrases.in_bytes(stack.end - stack.start)
            guard = Evidence(f"it is in the guard page under the thread's stack, which has {size}", stack.report_line)
            return "confirmed", [*evidence, guard]
        if abs(distance) <= _AT_STACK_POINTER:
            return "confirmed", evidence
        if distance >= questions.NULL_PAGE and _is_inside_frame(crash, address):
            evidence.append(Evidence("it is below the frame pointer, and so inside one very large frame"))
            # Only AArch64 keeps its frame pointer for that purpose.
            return "likely" if crash.arch == "arm64" else "possible", evidence
        # Far above the stack pointer lies the stack's other end, whose first bad byte a runaway copy stops at.
        if distance > 0 and address % questions.NULL_PAGE == 0:
            return None
        return "likely" if distance < questions.NULL_PAGE else "possible", evidence
    # A vector store to the stack also faults when the stack is only misaligned.
    if access and access.kind == "write" and access.base in ("sp", "rsp", "esp") and (access.alignment or 0) < 16:
        return "likely", phrases.access_evidence(crash)
    top = crash.frames[0] if crash.frames else None
    if top and top.argument_facts and top.argument_facts.is_stack_unreadable:
        return "likely", [Evidence("the debugger cannot read the top frame's own variables", top.report_line)]
    return None
