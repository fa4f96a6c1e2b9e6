"""What can be said from the signal alone, so that every crash gets an honest answer."""

from collections.abc import Iterator

from crashtriage.model import Confidence, Crash, Evidence
from crashtriage.model.verdicts import Step
from crashtriage.rules import phrases, questions
from crashtriage.rules.catalogue import causes
from crashtriage.rules.finding import Finding
from crashtriage.rules.frame_kinds import is_fatal_wrapper, is_listed

_CODES = {
    "SEGV_MAPERR": ", where nothing is mapped",
    "SEGV_ACCERR": ", where the mapping does not allow it",
    "SEGV_MTESERR": ", with a memory tag that does not match: the block was freed, or is another one",
    "SEGV_MTEAERR": ", some time before this stack: memory tagging in asynchronous mode reports late",
    "SI_KERNEL": " outside the address space, which x86 reports as address 0",
}
_LIBRARY_FUNCTIONS = ("abort", "libc_functions", "runtime_functions", "reporting_functions")


def by_signal(crash: Crash) -> Iterator[Finding]:
    evidence = [phrases.said(line) for line in crash.statements[:2]]
    if crash.facts.snapshot and not crash.message:
        return  # `hangs` words that.
    if questions.is_abort(crash):
        yield from _abort(crash, evidence)
    elif questions.is_fault(crash) or crash.access:
        yield _invalid_access(crash, evidence)
    elif not questions.is_illegal_instruction(crash):
        yield _unknown(crash, evidence)


def _abort(crash: Crash, evidence: list[Evidence]) -> Iterator[Finding]:
    where = phrases.where(crash)
    if crash.signal.name == "SIGSEGV":
        evidence.append(Evidence("old Android aborts by writing to that address", crash.signal.report_line))
    said = (crash.message or "").partition("\n")[0]
    if said:
        yield Finding("abort", "possible", f"The program aborted{where}: {phrases.shortened(said, 160)}", evidence)
    else:
        yield Finding(
            "abort", "possible", f"The program aborted{where}.", evidence, regret="The report does not say why."
        )
    above = questions.frames_above_blame(crash)
    own = (frame for frame in above if not is_listed(frame, *_LIBRARY_FUNCTIONS))
    if wrapper := next(filter(is_fatal_wrapper, own), None):
        words = f"{wrapper.function} {wrapper.arguments}".lower()
        confidence: Confidence = "likely" if "assert" in words else "possible"
        summary = f"A check failed{where}, and {phrases.name_of(wrapper)} ended the program."
        is_aside = "assert" not in words and "fatal" not in words
        yield Finding(
            "assertion-failure", confidence, summary, [*evidence, phrases.on_stack(wrapper)], is_aside=is_aside
        )


def _invalid_access(crash: Crash, evidence: list[Evidence]) -> Finding:
    address = questions.fault_address(crash)
    at = "a bad address" if address is None else f"{address:#x}"
    detail = _CODES.get(crash.signal.code or "", "")
    summary = f"{phrases.access_noun(crash)}{phrases.where(crash)} went to {at}{detail}."
    evidence = evidence + phrases.access_evidence(crash)
    steps, regret = list(causes()["invalid-access"].advice), ""
    if address is not None and (mapping := crash.mapping_at(address)):
        name = mapping.name or "an anonymous mapping"
        evidence.append(Evidence(f"the address is in {name} ({mapping.permissions})", mapping.report_line))
    if address is None and not crash.frames:
        summary = "Native code made a bad memory access."
        regret = "The report shows neither its address nor a native stack."
    if crash.signal.was_sent:
        summary = (
            f"{crash.signal.name} was sent by a process, often a crash handler that raises it again, so the fault is "
            "not shown."
        )
    elif crash.signal.code == "SEGV_MTEAERR":
        steps.insert(0, 'Run again with android:memtagMode="sync", which stops at the access itself.')
    elif crash.blame and (frame := crash.faulting_frame) and frame.is_runtime and frame.function:
        evidence.append(phrases.on_stack(frame, ", which only uses what it was given"))
    return Finding("invalid-access", "possible", summary, evidence, steps, regret=regret)


def _unknown(crash: Crash, evidence: list[Evidence]) -> Finding:
    where = phrases.where(crash)
    if crash.blamed_frame:
        evidence.append(phrases.on_stack(crash.blamed_frame))
    is_in_llvm_handler = any("llvm::sys::" in (frame.function or "") for frame in crash.frames[:3])
    if is_in_llvm_handler or crash.facts.llvm_activity:
        summary = f"An LLVM tool crashed{where}. Its stack dump shows where but not why, and no lack of memory."
        steps = [
            Step(
                "Run the same command again. The same crash is a bug in the tool: report it with its reproducer.", "try"
            ),
            Step("If it crashes at another place each time, check the machine: heat, memory or power.", "try"),
        ]
        return Finding("unknown", "possible", summary, evidence, steps)
    regret = f"Nothing explains its {crash.signal.name}." if crash.signal.name else "The report names no signal."
    return Finding("unknown", "possible", f"The program stopped{where}.", evidence, regret=regret)
