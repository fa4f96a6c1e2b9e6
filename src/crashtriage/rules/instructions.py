"""SIGILL and SIGTRAP: a missing extension, a privileged instruction, or a trap that was put there on purpose."""

import re
from collections.abc import Iterator

from crashtriage.isa.tables import Extension, extensions, family_of
from crashtriage.model import Confidence, Crash, Evidence, Instruction
from crashtriage.names import words_in
from crashtriage.rules import facts
from crashtriage.rules.finding import Finding

_COLLECT = [
    "Get the instruction: give the library with -s, or add the full tombstone, or gdb's `x/i $pc`, to the report.",
    "Get the CPU's features (`adb shell cat /proc/cpuinfo`, or `lscpu`) and give them with --cpu.",
]
# The order of clang's SanitizerHandler, whose number -fsanitize-trap puts in `brk #0x55NN` and in ud1's displacement.
_UBSAN_CHECKS = dict(enumerate("""
    add-overflow builtin-unreachable cfi-check-fail divrem-overflow dynamic-type-cache-miss float-cast-overflow
    function-type-mismatch implicit-conversion invalid-builtin invalid-objc-cast load-invalid-value missing-return
    mul-overflow negate-overflow nullability-arg nullability-return nonnull-arg nonnull-return out-of-bounds
    pointer-overflow shift-out-of-bounds sub-overflow type-mismatch alignment-assumption vla-bound-not-positive
""".split()))  # fmt: skip
_INTRINSICS = {
    r"_mm512_|_mm\d*_maskz?_": ("x86", "avx512f"), r"_mm\d*_fn?m(?:add|sub)": ("x86", "fma"),
    r"_mm256_(?!set|load|store|cast|zero)\w+_(?:epi|epu|si)": ("x86", "avx2"), r"_mm256_": ("x86", "avx"),
    r"_mm_aes": ("x86", "aes"), r"_mm_clmul": ("x86", "pclmul"), r"_mm_crc32": ("x86", "sse4.2"),
    r"_p(?:dep|ext)_u": ("x86", "bmi2"), r"vdotq?_": ("arm64", "dotprod"), r"v(?:us)?mmlaq_": ("arm64", "i8mm"),
    r"vaes\w+_u8|vmull_p64": ("arm64", "aes"), r"__crc32c?[bhwd]$": ("arm64", "crc"),
    r"v(?:add|sub|mul|fma|div)[qh]?_f16": ("arm64", "fullfp16"),
}  # fmt: skip


def illegal_instruction(crash: Crash) -> Iterator[Finding]:
    is_mac = "EXC_BAD_INSTRUCTION" in (crash.message or "")
    if crash.signal.name != "SIGILL" and not is_mac:
        return
    instruction = crash.instruction
    evidence = facts.signal_evidence(crash) + _shown(crash)
    probe = facts.frame_among(crash.frames[:1], "cpu_probes")
    if unknown := facts.statement_with(crash, "unhandled instruction bytes"):
        summary = f"Valgrind does not know the instruction{_subject(crash)}; the CPU itself may well run it."
        steps = ["Build without -march=native for runs under valgrind, or use a newer valgrind."]
        yield Finding("illegal-instruction", "likely", summary, [*evidence, facts.said(unknown)], steps)
    elif probe:
        summary = (
            f"{facts.name_of(probe)} tries an instruction on purpose and catches the SIGILL itself. "
            "The stop is harmless, and is seen only under a debugger."
        )
        steps = ["Go on to the real problem with `handle SIGILL nostop noprint pass` and `continue`."]
        yield Finding("illegal-instruction", "likely", summary, [*evidence, facts.on_stack(probe)], steps)
    elif not instruction or (instruction.kind == "undecoded" and not instruction.bytes):
        yield from _without_opcode(crash, evidence)
    elif instruction.extension:
        yield from _extension(crash, instruction, evidence)
    elif instruction.kind == "system":
        yield _privileged(crash, instruction, evidence)
    elif instruction.kind != "trap":
        yield _inexplicable(crash, instruction, evidence)


def trap(crash: Crash) -> Iterator[Finding]:
    instruction = crash.instruction
    is_mac = any(word in (crash.message or "") for word in ("EXC_BREAKPOINT", "EXC_BAD_INSTRUCTION"))
    evidence = facts.signal_evidence(crash) + _shown(crash)
    if instruction and instruction.kind == "trap" and (crash.signal.name in ("SIGILL", "SIGTRAP") or is_mac):
        if instruction.bytes == bytes(4):
            summary = f"The pc is in zeroed memory{facts.where(crash)}, which reads as `udf #0`: no code is there."
            yield Finding("bad-jump", "likely", summary, evidence)
            return
        summary = f"The program stopped itself with `{instruction.text}`{facts.where(crash)}"
        if check := _ubsan_check(instruction.text):
            steps = ["Rebuild with -fsanitize=undefined and without -fsanitize-trap, to have the values printed."]
            yield Finding("deliberate-trap", "confirmed", f"{summary}: UBSan's {check} check failed.", evidence, steps)
        else:
            yield Finding("deliberate-trap", "confirmed", f"{summary}; no CPU feature is missing.", evidence)
    elif crash.signal.name == "SIGTRAP" or "EXC_BREAKPOINT" in (crash.message or ""):
        summary = f"The program ran into a trap instruction{facts.where(crash)}: a failed check, or unreachable code."
        yield Finding("deliberate-trap", "likely", summary, evidence)


def _extension(crash: Crash, instruction: Instruction, evidence: list[Evidence]) -> Iterator[Finding]:
    family = family_of(crash.arch) or ""
    extension = extensions(family).get(instruction.extension or "") if family else None
    extension = extension or extensions("arm64")[instruction.extension or ""]
    cpu, frame = crash.cpu, crash.faulting_frame
    supports = cpu.supports(extension.name) if cpu else None
    subject = facts.place_of(frame) if frame else "The program"
    claim = f"{subject} runs {instruction.mnemonic}, which needs {_needed(extension)}"
    if cpu and supports is not None:
        evidence = [
            *evidence,
            Evidence(f"{cpu.name} {'has' if supports else 'lacks'} {extension.name}", cpu.report_line),
        ]
    if constructor := facts.frame_among(crash.frames[:6], "constructors"):
        evidence = [*evidence, facts.on_stack(constructor, ", so this runs at load, before any check of the CPU")]
    steps = _mend(crash, extension)
    if cpu and supports:
        steps = [
            f"Check that the crash really was on {cpu.name}, and that all its cores have {extension.name}.",
            "A hypervisor, an emulator or the kernel can turn an extension off: give its /proc/cpuinfo with --cpu.",
        ]
        yield Finding("illegal-instruction", "possible", f"{claim}, but {cpu.name} has that.", evidence, steps)
        yield Finding("isa-mismatch", "possible", f"{claim}; it may be turned off.", evidence, steps, is_aside=True)
    elif cpu and supports is False:
        yield Finding("isa-mismatch", "confirmed", f"{claim}; {cpu.name} lacks it.", evidence, steps)
    else:
        doubt = f"it is optional on {cpu.name}" if cpu else "this CPU seems to lack it"
        word = (
            f": look for `{extension.cpuinfo}` in the device's /proc/cpuinfo, or give that file"
            if extension.cpuinfo
            else ": name the CPU"
        )
        yield Finding(
            "isa-mismatch", "likely", f"{claim}; {doubt}.", evidence, [*steps, f"To confirm{word} with --cpu."]
        )


def _needed(extension: Extension) -> str:
    if extension.level.startswith("ARM"):
        return f"the {extension.level} {extension.title} extension ({extension.name})"
    return f"{extension.title} (since {extension.level})"


def _mend(crash: Crash, extension: Extension) -> list[str]:
    frame = crash.faulting_frame
    unit = (frame and (frame.file or frame.module)) or "the code"
    steps = [
        f"Build {unit} without {extension.flag}, and without any -march or -mcpu that brings it, `native` above all.",
        f"Or keep the fast path in a file of its own, and call it only after checking {extension.check}.",
    ]
    if extension.name == "lse":
        steps[1] = f"Or build with -moutline-atomics, which checks {extension.check} at run time."
    return [
        *steps,
        f"Find the rest with `crashtriage audit {(frame and frame.module) or 'LIBRARY'} --cpu {_cpu_argument(crash)}`.",
    ]


def _cpu_argument(crash: Crash) -> str:
    if crash.cpu and crash.cpu.report_line is None and " " not in crash.cpu.name:
        return crash.cpu.name
    return {"arm": "armv7-a", "x86": "x86-64", "x86_64": "x86-64"}.get(crash.arch or "", "armv8-a")


def _privileged(crash: Crash, instruction: Instruction, evidence: list[Evidence]) -> Finding:
    from crashtriage.isa.arm64 import reads_id_register

    summary = f"`{instruction.text}`{_subject(crash)} "
    if reads_id_register(instruction.text):
        summary += "reads an ID register, which only the kernel may do; Linux emulates the read only from 4.11."
        steps = [
            "Detect features with getauxval(AT_HWCAP), or read the register only when it has HWCAP_CPUID.",
            "Confirm with `uname -r`. No -march flag mends this: the CPU lacks no extension.",
        ]
        return Finding("privileged-instruction", "confirmed", summary, evidence, steps)
    if re.search(r"(?i)cnt(?:frq|vct)|c14", instruction.text):
        summary += "reads a timer register. Devices allow that, but this kernel or emulator does not."
        steps = ["Use clock_gettime(CLOCK_MONOTONIC). On an emulator, use a system image of the library's own ABI."]
        return Finding("privileged-instruction", "confirmed", summary, evidence, steps)
    summary += "is a system instruction that this kernel neither allows nor emulates."
    return Finding("privileged-instruction", "confirmed", summary, evidence)


def _inexplicable(crash: Crash, instruction: Instruction, evidence: list[Evidence]) -> Finding:
    if instruction.kind == "undecoded":
        summary = (
            f"The bytes at the pc{_subject(crash)} are no known instruction: data was run, or the code is damaged."
        )
    else:
        summary = (
            f"SIGILL came on `{instruction.text}`{_subject(crash)}, which every core has, so no extension is missing."
        )
    steps = [
        "Check that the file on the device is intact, and that it was not replaced while the program ran.",
        "Look for a jump through a stale pointer, or for generated code that was run before its cache was flushed.",
    ]
    if crash.arch == "arm":
        steps.insert(0, "Check for ARM code entered as Thumb or the reverse: assembly needs `.type name, %function`.")
    return Finding("illegal-instruction", "possible", summary, evidence, steps)


def _without_opcode(crash: Crash, evidence: list[Evidence]) -> Iterator[Finding]:
    steps = list(_COLLECT)
    address = crash.signal.fault_address
    if crash.same_page_offset and address:
        others = f"{crash.same_page_offset} other report{'s' * (crash.same_page_offset > 1)}"
        evidence = [
            *evidence,
            Evidence(
                f"the page offset {address & 0xFFF:#x} is also that of {others}: one instruction, most likely",
                crash.signal.report_line,
            ),
        ]
    if crash.candidates:
        best = crash.candidates[0]
        count = f"{len(crash.candidates)} instruction{'s' * (len(crash.candidates) > 1)}"
        evidence = [
            *evidence,
            Evidence(f"{count} at that page offset can raise SIGILL; first, `{best.text}` in {best.module}"),
        ]
        steps[0] = "Settle which candidate it is with the full tombstone (`adb bugreport`), or gdb's `x/i $pc`."
    elif address and not crash.frames:
        steps[0] = "Give the libraries with -s: the address's last 12 bits narrow it to a few instructions."
    summary = f"The CPU refused an instruction{_subject(crash)}, and the report does not show which."
    yield Finding("illegal-instruction", "possible", summary, evidence, steps)
    yield from _named_extension(crash, evidence)
    leads = {
        "isa-mismatch": "The code may be built for a newer CPU than this one.",
        "privileged-instruction": "The code may read a system register that this kernel does not emulate.",
        "deliberate-trap": "It may be a trap from __builtin_trap, a failed check or a missing return.",
    }
    kinds = {"system": "privileged-instruction", "trap": "deliberate-trap", "extension": "isa-mismatch"}
    for candidate in reversed(crash.candidates):
        leads[kinds[candidate.kind]] = f"It may be `{candidate.text}` in {candidate.function or candidate.module}."
    for cause, lead in leads.items():
        yield Finding(cause, "possible", lead, evidence, steps, is_aside=True)


def _named_extension(crash: Crash, evidence: list[Evidence]) -> Iterator[Finding]:
    """An intrinsic is its instruction. Any other name is only a lead."""
    frame = crash.faulting_frame
    if not frame:
        return
    family, function = family_of(crash.arch), frame.innermost.function or ""
    found = [extensions(home)[name] for pattern, (home, name) in _INTRINSICS.items() if re.match(pattern, function)]
    confidence: Confidence = "likely" if found else "possible"
    if not found:
        text = f"{function.partition('(')[0]} {frame.module or ''} {frame.file or ''}"
        words = {*words_in(text), *re.findall(r"[a-z0-9]+", text.lower()), *re.findall(r"avx512|avx2", text.lower())}
        known = [each for home in ([family] if family else ["x86", "arm64"]) for each in extensions(home).values()]
        found = sorted((each for each in known if words.intersection(each.hints)), key=lambda each: -len(each.name))
    if found and not (crash.cpu and crash.cpu.supports(found[0].name)):
        confidence = "likely" if crash.cpu and crash.cpu.supports(found[0].name) is False else confidence
        summary = f"By its name, {facts.place_of(frame)} uses {_needed(found[0])}, which this CPU may lack."
        yield Finding(
            "isa-mismatch",
            confidence,
            summary,
            [*evidence, facts.on_stack(frame)],
            [_COLLECT[0], *_mend(crash, found[0])[:2]],
        )


def _subject(crash: Crash) -> str:
    return f" in {facts.place_of(crash.faulting_frame)}" if crash.faulting_frame else ""


def _shown(crash: Crash) -> list[Evidence]:
    instruction = crash.instruction
    if not instruction:
        return []
    source = "binary" if instruction.origin == "binary" else "report"
    return [Evidence(f"the {source} has `{instruction.text}` at the pc", instruction.report_line)]


def _ubsan_check(text: str) -> str | None:
    if found := re.match(r"brk #0x55([0-9a-f]{2})$", text):
        return _UBSAN_CHECKS.get(int(found[1], 16))
    if found := re.match(
        r"ud1[lq]? .*?(?:\+ ?|\s)?(?:(0x[0-9a-f]{1,2}|\d)(?:\]|\(%[er]ax\))|\[[er]ax\]|\(%[er]ax\))", text
    ):
        return _UBSAN_CHECKS.get(int(found[1] or "0", 0))
    return None
