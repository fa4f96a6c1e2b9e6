"""Out of memory, where it takes more than one message to see it."""

import re
from collections.abc import Iterator
from itertools import pairwise

from crashtriage.model import Crash, Evidence
from crashtriage.model.verdicts import Step
from crashtriage.rules import phrases, questions
from crashtriage.rules.finding import Finding
from crashtriage.rules.frame_kinds import reports_lack_of_memory

_ALLOCATORS = ("malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "memalign")


def unchecked_allocation(crash: Crash) -> Iterator[Finding]:
    """A null pointer that an allocator has just returned."""
    access, pointer = crash.access, crash.pointer
    if access and access.base_from in _ALLOCATORS and questions.base_value(crash) == 0:
        allocator, shown = (
            access.base_from,
            f"{access.base} holds the result of the call to {access.base_from} just before",
        )
    elif pointer and pointer.callee in _ALLOCATORS and pointer.is_unchecked and pointer.value == 0:
        allocator, shown = pointer.callee, f"the pointer is the result of a call to {pointer.callee}"
    else:
        return
    if questions.is_fault(crash):
        summary = f"{allocator} returned null{phrases.where(crash)}, and the result was used unchecked."
        evidence = [*phrases.access_evidence(crash), Evidence(f"{shown}, and nothing tests it")]
        steps = [
            f"Log the size given to {allocator}: a negative or overflowed one fails even with memory to spare.",
            "Check the result, and fail in an orderly way.",
        ]
        yield Finding("out-of-memory", "likely", summary, evidence, steps)


def failure_in_log(crash: Crash) -> Iterator[Finding]:
    """A failed allocation that the process logged explains an abort or a null pointer soon after, and nothing else."""
    address = questions.fault_address(crash)
    is_null = questions.is_fault(crash) and address is not None and address < questions.NULL_PAGE
    if not is_null and not questions.is_abort(crash):
        return
    if line := crash.log_facts.failed_allocation:
        then = "used a null pointer" if is_null else "aborted"
        summary = f"An allocation failed, and the program then {then}{phrases.where(crash)}."
        yield Finding("out-of-memory", "likely", summary, [phrases.logged(line)])


def killed(crash: Crash) -> Iterator[Finding]:
    """A SIGKILL that only the parent has reported."""
    if crash.signal.name != "SIGKILL":
        return
    steps = ["@oom-kill"]
    if compiler := crash.facts.killed_compiler:
        summary = "The compiler was killed from outside, which in a build is nearly always the OOM killer."
        fewer_jobs = Step("Run fewer jobs at once (-j), or give the build more memory.", "try")
        yield Finding("out-of-memory", "likely", summary, [phrases.said(compiler)], [fewer_jobs, *steps])
    else:
        summary = "The program was killed from outside: by the OOM killer, or else by a time limit or a person."
        # Apple reports a kill for memory with no stack. One with a stack is a watchdog's, or for a bad signature.
        is_aside = crash.facts.system == "apple" and bool(crash.frames)
        yield Finding("out-of-memory", "possible", summary, [], [*steps, "@memory-limits"], is_aside=is_aside)


def reported_on_stack(crash: Crash) -> Iterator[Finding]:
    """The program died in a function that is there to report a lack of memory."""
    # A printer that knows only exported names gives any of Node's fatal errors the name of its handler for memory.
    if re.match(r"FATAL ERROR: (?!.*(?i:memory|alloc|heap|length))", crash.message or ""):
        return
    if reporter := next(filter(reports_lack_of_memory, questions.frames_above_blame(crash)), None):
        summary = f"An allocation failed{phrases.where(crash)}, and {phrases.name_of(reporter)} ended the program."
        yield Finding("out-of-memory", "likely", summary, [phrases.on_stack(reporter)])


def failed_new(crash: Crash) -> Iterator[Finding]:
    """operator new throws, or with exceptions off aborts, for one reason only."""
    frames = questions.frames_above_blame(crash)
    for above, frame in pairwise(frames):
        is_new = (frame.function or frame.hinted_function or "").startswith("operator new")
        if is_new and (above.function or "").startswith(("abort", "__cxa_throw", "__GI_abort")):
            summary = f"operator new failed{phrases.where(crash)}."
            yield Finding("out-of-memory", "likely", summary, [phrases.on_stack(frame)])
