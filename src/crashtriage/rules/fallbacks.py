"""What can be said from the signal alone, so that every crash gets an honest answer."""

from collections.abc import Iterator

from crashtriage.model import Crash, Evidence
from crashtriage.rules import facts
from crashtriage.rules.blame import is_fatal_wrapper
from crashtriage.rules.catalogue import causes
from crashtriage.rules.finding import Finding

_CODES = {
    "SEGV_MAPERR": ", where nothing is mapped",
    "SEGV_ACCERR": ", where the mapping does not allow it",
    "SEGV_MTESERR": ", with a memory tag that does not match: the block was freed, or is another one",
    "SEGV_MTEAERR": ", some time before this stack: memory tagging in asynchronous mode reports late",
    "SI_KERNEL": " outside the address space, which x86 reports as address 0",
}


def by_signal(crash: Crash) -> Iterator[Finding]:
    evidence = facts.signal_evidence(crash) + [facts.said(line) for line in crash.statements[:2]]
    if facts.is_abort(crash):
        yield from _abort(crash, evidence)
    elif facts.is_fault(crash) or crash.access:
        yield _invalid_access(crash, evidence)
    elif crash.signal.name != "SIGILL" and "EXC_BAD_INSTRUCTION" not in (crash.message or ""):
        yield _unknown(crash, evidence)


def _abort(crash: Crash, evidence: list[Evidence]) -> Iterator[Finding]:
    if crash.signal.fault_address in facts.ABORT_ADDRESSES:
        evidence.append(
            Evidence("old Android aborts by writing to that address; no pointer is at fault", crash.signal.report_line)
        )
    reason = (
        f": {facts.shortened(crash.message.partition(chr(10))[0], 160)}"
        if crash.message
        else ", and the report does not say why."
    )
    yield Finding("abort", "possible", f"The program aborted{facts.where(crash)}{reason}", evidence)
    own = (
        frame
        for frame in facts.machinery(crash)
        if not facts.frame_among([frame], "abort") and not facts.frame_among([frame], "runtime_functions")
    )
    wrapper = next((frame for frame in own if is_fatal_wrapper(frame)), None)
    if wrapper:
        is_assert = "assert" in f"{wrapper.function} {wrapper.arguments}".lower()
        summary = f"A check failed{facts.where(crash)}, and {facts.name_of(wrapper)} ended the program."
        yield Finding(
            "assertion-failure",
            "likely" if is_assert else "possible",
            summary,
            [*evidence, facts.on_stack(wrapper)],
            is_aside=not is_assert and "fatal" not in (wrapper.function or "").lower(),
        )


def _invalid_access(crash: Crash, evidence: list[Evidence]) -> Finding:
    address = facts.fault_address(crash)
    at = "a bad address" if address is None else f"{address:#x}"
    summary = f"{facts.access_noun(crash)}{facts.where(crash)} went to {at}{_CODES.get(crash.signal.code or '', '')}."
    evidence = evidence + facts.access_evidence(crash)
    steps = list(causes()["invalid-access"].advice)
    if address is not None and (mapping := crash.mapping_at(address)):
        evidence.append(
            Evidence(
                f"the address is in {mapping.name or 'an anonymous mapping'} ({mapping.permissions})",
                mapping.report_line,
            )
        )
    if crash.signal.was_sent:
        summary = (
            f"{crash.signal.name} was sent by a process, often a crash handler that raises it again, so the fault is "
            "not shown."
        )
    elif crash.signal.code == "SEGV_MTEAERR":
        steps.insert(0, 'Run again with android:memtagMode="sync", which stops at the access itself.')
    elif crash.blame and crash.frames[0].function:
        evidence.append(facts.on_stack(crash.frames[0], ", which only uses what it was given"))
    return Finding("invalid-access", "possible", summary, evidence, steps)


def _unknown(crash: Crash, evidence: list[Evidence]) -> Finding:
    evidence += [facts.on_stack(frame) for frame in [crash.blamed_frame] if frame]
    if facts.statement_with(crash, "Stack dump") or any(
        "llvm::sys::" in (frame.function or "") for frame in crash.frames[:3]
    ):
        summary = (
            f"An LLVM tool crashed{facts.where(crash)}. Its stack dump shows where, but not why; it is no sign of a "
            "lack of memory."
        )
        steps = [
            "Run the same command again. The same crash is a bug in the tool: report it with the reproducer that it "
            "wrote.",
            "A crash at another place each time points to the machine: its heat, memory or power. `crashtriage "
            "group` shows that.",
        ]
        return Finding("unknown", "possible", summary, evidence, steps)
    shown = f"{crash.signal.name} has no rule" if crash.signal.name else "the report names no signal"
    return Finding(
        "unknown",
        "possible",
        f"The program stopped{facts.where(crash)}, but {shown}, so the cause cannot be told.",
        evidence,
    )
