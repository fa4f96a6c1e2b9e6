"""SIGILL on an instruction that the CPU lacks: by the instruction itself, or by the name of the code around it."""

import re
from collections.abc import Iterator

from crashtriage.isa.tables import OLDEST_CPUS, Extension, extensions, family_of
from crashtriage.model import Confidence, Crash, Evidence, Frame, Instruction
from crashtriage.model.instructions import Suspicion
from crashtriage.model.verdicts import Step
from crashtriage.names import bare_name, words_in
from crashtriage.rules import phrases, questions
from crashtriage.rules.finding import Finding

# An intrinsic is its instruction. The first that fits decides.
_INTRINSICS = {
    r"_mm512_|_mm\d*_maskz?_": ("x86", "avx512f"),
    r"_mm\d*_fn?m(?:add|sub)": ("x86", "fma"),
    r"_mm256_(?!set|load|store|cast|zero)\w+_(?:epi|epu|si)": ("x86", "avx2"),
    r"_mm256_": ("x86", "avx"),
    r"_mm_aes": ("x86", "aes"),
    r"_mm_clmul": ("x86", "pclmul"),
    r"_mm_crc32": ("x86", "sse4.2"),
    r"_p(?:dep|ext)_u": ("x86", "bmi2"),
    r"vdotq?_": ("arm64", "dotprod"),
    r"v(?:us)?mmlaq_": ("arm64", "i8mm"),
    r"vaes\w+_u8|vmull_p64": ("arm64", "aes"),
    r"__crc32c?[bhwd]$": ("arm64", "crc"),
    r"v(?:add|sub|mul|fma|div)[qh]?_f16": ("arm64", "fullfp16"),
}
# The compiler's name for a vector type, and the bytes in each of its elements.
_VECTOR_TYPE = r"\b(?P<element>char|short|int|float|long|double) __vector\((?P<count>\d{1,3})\)|\b__m(?P<bits>256|512)"
_ELEMENT_BYTES = {"char": 1, "short": 2, "int": 4, "float": 4, "long": 8, "double": 8}
_X86_VECTOR_BITS = {512: "avx512f", 256: "avx"}
_LONGEST_WAY = 6


def by_instruction(crash: Crash) -> Iterator[Finding]:
    instruction = crash.instruction
    if (
        not instruction
        or not instruction.extension
        or crash.suspicion
        or not questions.is_real_illegal_instruction(crash)
    ):
        return
    cpu, frame = crash.cpu, crash.faulting_frame
    # An emulator's report has the host's architecture, and its translator's log line the guest's instruction.
    families = (family_of(crash.arch) or "x86", "arm64")
    extension = next(
        extensions(name)[instruction.extension] for name in families if instruction.extension in extensions(name)
    )
    supports = cpu.supports(extension.name) if cpu else None
    claim = (
        f"{phrases.place_of(frame) if frame else 'The program'} runs {instruction.mnemonic}, which needs "
        f"{_needed(extension)}"
    )
    evidence = phrases.instruction_evidence(crash)
    if cpu and supports is not None:
        evidence.append(Evidence(f"{cpu.name} {'has' if supports else 'lacks'} {extension.name}", cpu.report_line))
    if constructor := questions.frame_among(crash.frames[:6], "constructors"):
        evidence.append(phrases.on_stack(constructor, ", so this runs at load, before any check of the CPU"))
    steps = ["@other-build", *_build_advice(crash, frame, extension)]
    if frame and frame.module and crash.facts.platform in ("android", "linux"):
        steps += _audit_advice(crash, frame.module)
    if cpu and supports:
        steps = [
            f"Check that the crash really was on {cpu.name}, and that all its cores have {extension.name}.",
            "A hypervisor, an emulator or the kernel can turn an extension off: give its own /proc/cpuinfo with --cpu.",
        ]
        yield Finding("illegal-instruction", "possible", f"{claim}, but {cpu.name} has that.", evidence, steps)
        yield Finding("isa-mismatch", "possible", f"{claim}; it may be turned off.", evidence, steps, is_aside=True)
    elif cpu and supports is False:
        yield Finding("isa-mismatch", "confirmed", f"{claim}; {cpu.name} lacks it.", evidence, steps)
    else:
        doubt = f"{cpu.name} may lack it" if cpu else "this CPU seems to lack it"
        steps = [*steps[:3], "@cpu", *steps[3:]]
        yield Finding("isa-mismatch", "likely", f"{claim}; {doubt}.", evidence, steps)


def by_suspect(crash: Crash) -> Iterator[Finding]:
    """The report shows no instruction, but one in the user's libraries stands out. Nothing proves that it ran."""
    suspicion, cpu = crash.suspicion, crash.cpu
    if not suspicion or not (suspect := crash.candidates[0]).extension:
        return
    extension = extensions(family_of(crash.arch) or "x86")[suspect.extension]
    is_lacked = cpu is not None and cpu.supports(extension.name) is False
    place = f"{bare_name(suspect.function)} ({suspect.module})" if suspect.function else suspect.module
    does = {"page-offset": "runs", "function": "has", "start-up": "runs" if suspicion.is_exact else "can run"}
    summary = (
        f"{place} {does[suspicion.basis]} {suspect.mnemonic}{' as it starts' if suspicion.way else ''}, which needs "
    )
    summary += f"{_needed(extension)}; " + (f"{cpu.name} lacks it." if cpu and is_lacked else "this CPU may lack it.")
    evidence = [Evidence(_suspect_text(crash, suspicion, suspect))]
    if way := suspicion.way:
        shown = way if len(way) <= _LONGEST_WAY else [*way[:2], "...", *way[3 - _LONGEST_WAY :]]
        evidence.append(Evidence(f"no check of the CPU lies on the way to it: {' > '.join(map(bare_name, shown))}"))
    if cpu and is_lacked:
        evidence.append(Evidence(f"{cpu.name} lacks {extension.name}", cpu.report_line))
    if suspicion.basis == "start-up":
        is_likely = is_lacked and (suspicion.is_exact or bool(suspicion.is_loading) or len(crash.candidates) > 2)
    else:
        is_likely = suspicion.is_exact or is_lacked
    advice = _build_advice(crash, Frame(module=suspect.module), extension)
    steps = ["@other-build", *advice, "@cpu", *_audit_advice(crash, suspect.module or ""), "@instruction"]
    yield Finding("isa-mismatch", "likely" if is_likely else "possible", summary, evidence, steps)


def _suspect_text(crash: Crash, suspicion: Suspicion, suspect: Instruction) -> str:
    found = f"`{suspect.text}` at {suspect.module}+{suspect.address or 0:#x}"
    if suspicion.basis == "function":
        return (
            f"{found} is the {'only' if suspicion.is_exact else 'first'} newer instruction in the function that crashed"
        )
    if suspicion.basis == "start-up":
        return f"{found} {'runs whenever the library is loaded' if suspicion.is_exact else 'is in start-up code'}"
    if len(crash.candidates) == 1:
        return f"{found} is the only instruction at the pc's page offset that can raise SIGILL"
    return f"{found} is at the pc's page offset, and in start-up code"


def by_name(crash: Crash) -> Iterator[Finding]:
    if not questions.is_real_illegal_instruction(crash) or questions.has_opcode(crash) or crash.suspicion:
        return
    frame = crash.faulting_frame
    if not frame:
        return
    function = frame.innermost.function or ""
    intrinsic = _of_intrinsic(function)
    hinted = _hinted(crash, f"{function.partition('(')[0]} {frame.module or ''} {frame.file or ''}")
    extension = intrinsic or hinted or _of_vector_type(crash, function)
    supports = crash.cpu.supports(extension.name) if crash.cpu and extension else None
    if extension and not supports:
        confidence: Confidence = "likely" if intrinsic or supports is False else "possible"
        summary = f"By its name, {phrases.place_of(frame)} uses {_needed(extension)}, which this CPU may lack."
        steps = ["@other-build", "@instruction", *_build_advice(crash, frame, extension), "@cpu"]
        evidence = [phrases.on_stack(frame)]
        if crash.cpu and supports is False:
            evidence.append(Evidence(f"{crash.cpu.name} lacks {extension.name}", crash.cpu.report_line))
        yield Finding("isa-mismatch", confidence, summary, evidence, steps)


def by_own_warning(crash: Crash) -> Iterator[Finding]:
    """The program checked the CPU itself, and then refused to run or went on regardless."""
    warning, instruction = crash.log_facts.cpu_warning, crash.instruction
    # An instruction that the report shows is better evidence, unless it is the trap that ends the refusal.
    if warning and (not instruction or instruction.kind == "trap" or not questions.has_opcode(crash)):
        lacked = f": {', '.join(warning.features)}" if warning.features else ""
        summary = f"The program's own check found that this CPU lacks what it needs{lacked}."
        steps = [Step("Use a build of the program for older CPUs, or build it on this machine.", "try")]
        yield Finding("isa-mismatch", "likely", summary, [phrases.logged(warning.line)], steps)


def _of_vector_type(crash: Crash, function: str) -> Extension | None:
    """A function that takes or is made for `float __vector(16)` keeps it in a register of that width."""
    if family_of(crash.arch) not in (None, "x86"):
        return None
    widths = {
        int(found["bits"] or 8 * _ELEMENT_BYTES[found["element"]] * int(found["count"]))
        for found in re.finditer(_VECTOR_TYPE, function)
    }
    return next((extensions("x86")[name] for bits, name in _X86_VECTOR_BITS.items() if bits in widths), None)


def _of_intrinsic(function: str) -> Extension | None:
    for pattern, (family, name) in _INTRINSICS.items():
        if re.match(pattern, function):
            return extensions(family)[name]
    return None


def _hinted(crash: Crash, names: str) -> Extension | None:
    """The extension that a word in these names stands for, as in `gemm_avx2`. Of several, the most particular."""
    words = {*words_in(names), *re.findall(r"[a-z0-9]+", names.lower()), *re.findall(r"avx512|avx2", names.lower())}
    family = family_of(crash.arch)
    families = [family] if family else ["x86", "arm64"]
    hinted = [known for name in families for known in extensions(name).values() if words.intersection(known.hints)]
    return max(hinted, key=lambda extension: len(extension.name), default=None)


def _needed(extension: Extension) -> str:
    if extension.level.startswith("ARM"):
        return f"the {extension.level} {extension.title} extension ({extension.name})"
    return f"{extension.title} (since {extension.level})"


def _build_advice(crash: Crash, frame: Frame | None, extension: Extension) -> list[str]:
    # An intrinsic or a template is compiled as a part of the file that uses it.
    own = crash.blamed_frame if frame and frame.is_runtime and not frame.module else frame
    unit = (own and ((not own.is_runtime and own.file) or own.module)) or "the code"
    if own and own.language == "go":
        unit = "the C code that cgo calls"
    unit = phrases.without_backticks(unit)
    if extension.name == "lse":
        alternative = (
            f"To keep fast atomics on newer cores, build with -march=armv8-a -moutline-atomics, which checks "
            f"{extension.check} at run time. That flag does nothing while an -march or -mcpu with lse stays."
        )
    else:
        alternative = f"Or keep the fast path in a file of its own, and call it only after checking {extension.check}."
    return [
        f"Build {unit} without {extension.flag}, and without any -march or -mcpu that brings it, `native` above all.",
        alternative,
    ]


def _audit_advice(crash: Crash, library: str) -> list[str]:
    """None for a name that would not be one plain word in a shell."""
    if not re.fullmatch(r"\w[\w.+-]*", library):
        return []
    return [f"Find the rest with `crashtriage audit {library} --cpu {_cpu_argument(crash)}`."]


def _cpu_argument(crash: Crash) -> str:
    """A name that --cpu takes: the one that was given, or else the architecture's baseline."""
    if crash.cpu and crash.cpu.report_line is None and " " not in crash.cpu.name:
        return crash.cpu.name
    return OLDEST_CPUS[family_of(crash.arch) or "arm64"]
