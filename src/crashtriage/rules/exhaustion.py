"""Out of memory, where it takes more than one message to see it."""

import re
from collections.abc import Iterator
from itertools import pairwise

from crashtriage.model import Crash, Evidence
from crashtriage.rules import facts
from crashtriage.rules.finding import Finding

_ALLOCATORS = ("malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "memalign")
_FAILED_ALLOCATION = (
    r"(?i)(?:alloc|mmap|mprotect|pthread_create)[^.]{0,80}"
    r"(?:out of memory|cannot allocate memory|ENOMEM|errno[ =:]{1,2}12\b)"
    r"|\b(?:malloc|calloc|realloc)\(\d[^)]{0,40}\) failed|OutOfMemoryError|failed to allocate \S{1,20} bytes"
)
_RECENT_LINES = 20


def unchecked_allocation(crash: Crash) -> Iterator[Finding]:
    access = crash.access
    if facts.is_fault(crash) and access and access.base_from in _ALLOCATORS and facts.base_value(crash) == 0:
        summary = f"{access.base_from} returned null{facts.where(crash)}, and the result was used unchecked."
        shown = Evidence(
            f"{access.base} holds the result of the call to {access.base_from} just before, and nothing tests it"
        )
        steps = [
            f"Log the size given to {access.base_from}: a negative or overflowed one fails even with memory to spare.",
            "Check the result, and fail in an orderly way.",
        ]
        yield Finding(
            "out-of-memory",
            "likely",
            summary,
            [*facts.access_evidence(crash), shown],
            steps,
        )


def failure_in_log(crash: Crash) -> Iterator[Finding]:
    """A failed allocation that the process logged explains an abort or a null pointer soon after, and nothing else."""
    address = facts.fault_address(crash)
    is_null = facts.is_fault(crash) and address is not None and address < facts.NULL_PAGE
    if not is_null and not facts.is_abort(crash):
        return
    own = [line for line in crash.log[-_RECENT_LINES:] if line.priority] or facts.last_words(crash)
    for line in reversed(own):
        if ("emory" in line.text or "alloc" in line.text or "ENOMEM" in line.text) and re.search(
            _FAILED_ALLOCATION, line.text
        ):
            summary = (
                "An allocation failed, and the program then "
                f"{'used a null pointer' if is_null else 'aborted'}{facts.where(crash)}."
            )
            yield Finding("out-of-memory", "likely", summary, [facts.logged(line)])
            return


def killed(crash: Crash) -> Iterator[Finding]:
    if crash.signal.name != "SIGKILL":
        return
    compiler = facts.statement_with(
        crash, "terminated program", "(program cc1", "unable to execute command", "ld terminated"
    )
    steps = ["Confirm it with `dmesg | grep -i 'killed process'`, or the container's OOMKilled state."]
    if compiler:
        summary = "The compiler was killed from outside, which in a build is nearly always the OOM killer."
        yield Finding(
            "out-of-memory",
            "likely",
            summary,
            [facts.said(compiler)],
            [*steps, "Run fewer jobs at once (-j), or give the build more memory."],
        )
    else:
        summary = "The program was killed from outside: by the OOM killer, or else by a time limit or a person."
        yield Finding("out-of-memory", "possible", summary, [], steps)


def failed_new(crash: Crash) -> Iterator[Finding]:
    """operator new throws, or with exceptions off aborts, for one reason only."""
    frames = facts.machinery(crash)
    for above, frame in pairwise(frames):
        if (frame.function or "").startswith("operator new") and (above.function or "").startswith(
            ("abort", "__cxa_throw", "__GI_abort")
        ):
            yield Finding(
                "out-of-memory",
                "likely",
                f"operator new failed{facts.where(crash)}.",
                [facts.on_stack(frame)],
            )
