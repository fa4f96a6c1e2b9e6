"""SIGILL that is neither a missing extension nor a trap, or that the report shows too little of."""

import re
from collections.abc import Iterator

from crashtriage.model import Crash, Evidence, Instruction
from crashtriage.rules import phrases, questions
from crashtriage.rules.catalogue import causes
from crashtriage.rules.finding import Finding

_LEADS = {
    "extension": ("isa-mismatch", "The code may be built for a newer CPU than this one."),
    "system": ("privileged-instruction", "The code may read a system register that this kernel does not emulate."),
    "trap": ("deliberate-trap", "It may be a trap from __builtin_trap, a failed check or a missing return."),
}
_USUAL_REASONS = (
    "The report does not show which. It may be code for a newer CPU, a compiler's trap, or a system instruction."
)
# ARMv6's memory barrier, as capstone and as gdb spell it.
_CP15_BARRIER = r"mcr p?15, #?0, \w+, cr?7, cr?(?:10|5), [#{]?[45]"


def illegal_instruction(crash: Crash) -> Iterator[Finding]:
    if not questions.is_illegal_instruction(crash):
        return
    instruction = crash.instruction
    if not questions.is_real_illegal_instruction(crash):
        yield _false_alarm(crash)
    elif not instruction or not questions.has_opcode(crash):
        yield from _without_opcode(crash)
    elif instruction.kind == "system":
        yield _privileged(crash, instruction)
    elif instruction.mnemonic.removesuffix(".w") in ("wfe", "wfi"):
        summary = (
            f"`{instruction.text}`{_place(crash)} waits for an event. Every core has it, but some kernels trap it."
        )
        steps = [f"Take {instruction.mnemonic} out of the spin lock: use `yield`, or a mutex."]
        yield Finding("privileged-instruction", "likely", summary, phrases.instruction_evidence(crash), steps)
    elif instruction.kind in ("baseline", "undecoded"):
        yield _unexplained(crash, instruction)


def _false_alarm(crash: Crash) -> Finding:
    if probe := questions.frame_among(crash.frames[:1], "cpu_probes"):
        summary = (
            f"{phrases.name_of(probe)} tries an instruction on purpose and catches the SIGILL itself. "
            "The stop is harmless, and is seen only under a debugger."
        )
        steps = ["Go on to the real problem with `handle SIGILL nostop noprint pass` and `continue`."]
        return Finding("illegal-instruction", "likely", summary, [phrases.on_stack(probe)], steps)
    summary = f"Valgrind does not know the instruction{_place(crash)}; the CPU itself may well run it."
    steps = ["Build without -march=native for runs under valgrind, or use a newer valgrind."]
    return Finding("illegal-instruction", "likely", summary, phrases.instruction_evidence(crash), steps)


def _privileged(crash: Crash, instruction: Instruction) -> Finding:
    does, steps = "is a system instruction that this kernel neither allows nor emulates", []
    if instruction.system_register == "id":
        does = "reads an ID register, which only the kernel may do; Linux emulates the read only from 4.11"
        steps = [
            "Detect features with getauxval(AT_HWCAP), or read the register only when it has HWCAP_CPUID.",
            "Confirm with `uname -r`. No -march flag mends this: the CPU lacks no extension.",
        ]
    elif instruction.system_register == "timer":
        does = "reads a timer register. Devices allow that, but this kernel or emulator does not"
        steps = ["Use clock_gettime(CLOCK_MONOTONIC). On an emulator, use a system image of the library's own ABI."]
    elif re.match(_CP15_BARRIER, instruction.text):
        does = "is ARMv6's memory barrier (CP15), which a 64-bit kernel runs only if it is told to"
        steps = ["Use a build for ARMv7, which has `dmb`, or set `sysctl abi.cp15_barrier=2` on the host."]
    summary = f"`{instruction.text}`{_place(crash)} {does}."
    return Finding("privileged-instruction", "confirmed", summary, phrases.instruction_evidence(crash), steps)


def _unexplained(crash: Crash, instruction: Instruction) -> Finding:
    """Bytes that are no instruction, or an instruction that every core has."""
    if instruction.kind == "undecoded":
        summary = f"The bytes at the pc{_place(crash)} are no known instruction: data was run, or the code is damaged."
    else:
        summary = (
            f"SIGILL came on `{instruction.text}`{_place(crash)}, which every core has, so no extension is missing."
        )
    steps = [
        "Check that the file on the device is intact, and that it was not replaced while the program ran.",
        "Look for a jump through a stale pointer, or for generated code that was run before its cache was flushed.",
    ]
    if crash.arch == "arm":
        steps.insert(0, "Check for ARM code entered as Thumb or the reverse: assembly needs `.type name, %function`.")
    return Finding("illegal-instruction", "possible", summary, phrases.instruction_evidence(crash), steps)


def _without_opcode(crash: Crash) -> Iterator[Finding]:
    address, evidence = crash.signal.fault_address, []
    steps = list(causes()["illegal-instruction"].advice)
    if crash.same_page_offset and address:
        others = "1 other report" if crash.same_page_offset == 1 else f"{crash.same_page_offset} other reports"
        text = f"the page offset {address & 0xFFF:#x} is also that of {others}: one instruction, most likely"
        evidence.append(Evidence(text, crash.signal.report_line))
    has_address = address or (crash.faulting_frame and crash.faulting_frame.pc)
    if crash.candidates and not crash.suspicion and has_address:
        evidence.append(Evidence(f"instructions at that page offset that can raise SIGILL: {len(crash.candidates)}"))
    elif crash.candidates and not crash.suspicion:
        evidence.append(Evidence("the given libraries have instructions that this CPU lacks, with no guard seen"))
    elif address and not crash.frames and not crash.has_binaries:
        steps.insert(0, "Give the libraries with -s: the address's last 12 bits narrow it to a few instructions.")
    summary = f"The CPU refused an instruction{_place(crash)}."
    if crash.signal.was_sent:
        summary = "SIGILL was sent by a process, such as a crash handler or an emulator, so no instruction is shown."
    is_aside = crash.suspicion is not None
    yield Finding("illegal-instruction", "possible", summary, evidence, steps, is_aside=is_aside, regret=_USUAL_REASONS)
    for kind, (cause, lead) in _LEADS.items():
        found = next((candidate for candidate in crash.candidates if candidate.kind == kind), None)
        summary = f"It may be `{found.text}` in {found.function or found.module}." if found else lead
        yield Finding(cause, "possible", summary, evidence, steps, is_aside=True)


def _place(crash: Crash) -> str:
    """Where the instruction is, which may be above the blamed frame."""
    return f" in {phrases.place_of(crash.faulting_frame)}" if crash.faulting_frame else ""
