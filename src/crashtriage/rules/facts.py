"""Questions that several rules ask about a crash, and the phrases that they share."""

import re

from crashtriage.model import Crash, Evidence, Frame, Line, base_name
from crashtriage.names import bare_name, plain_symbol
from crashtriage.rules.catalogue import names

NULL_PAGE = 4096
# Linux maps nothing below vm.mmap_min_addr, which is 32 or 64 KB.
NEVER_MAPPED = 1 << 16
GET_THE_INSTRUCTION = "Get the instruction: give the library with -s, or add the full tombstone or gdb's `x/i $pc`."
_FAULT_WORDS = (
    "EXC_BAD_ACCESS",
    "ACCESS_VIOLATION",
    "Invalid read",
    "Invalid write",
    "Jump to the invalid",
    "Sanitizer: access-v",
)
_LAST_WORDS = 5
# A line with no log prefix may be someone's guess, in the text around a report.
_prose = re.compile(r"(?i)\b(?:I|we|my|our|it|maybe|seems|looks|think|guess)\b[ ']|\?$")
_QUOTED_CHARACTERS = 240


def machinery(crash: Crash) -> list[Frame]:
    """The frames above the blamed one."""
    return crash.frames[: crash.blame]


def frame_among(frames: list[Frame], *kinds: str) -> Frame | None:
    """The first whose function is in a list of frames.toml."""
    return next((frame for frame in frames if frame.function and plain_symbol(frame.function) in names(*kinds)), None)


def is_abort(crash: Crash) -> bool:
    """The program ended itself."""
    if crash.signal.name:
        return crash.signal.is_abort
    return frame_among(machinery(crash), "abort") is not None


def is_fault(crash: Crash) -> bool:
    """The CPU refused a memory access, or valgrind saw that it would."""
    if crash.signal.name:
        return crash.signal.name in ("SIGSEGV", "SIGBUS") and not is_abort(crash)
    return any(word in (crash.message or "") for word in _FAULT_WORDS)


def is_illegal_instruction(crash: Crash) -> bool:
    return crash.signal.name == "SIGILL" or "EXC_BAD_INSTRUCTION" in (crash.message or "")


def is_cpus_refusal(crash: Crash) -> bool:
    """A SIGILL that matters: not a library's probe that it catches itself, nor valgrind's own ignorance."""
    if not is_illegal_instruction(crash):
        return False
    return not frame_among(crash.frames[:1], "cpu_probes") and not statement_with(crash, "unhandled instruction bytes")


def has_opcode(crash: Crash) -> bool:
    """Bytes that are no instruction say something; a debugger's text that we cannot read does not."""
    return crash.instruction is not None and (crash.instruction.kind != "undecoded" or bool(crash.instruction.bytes))


def fault_address(crash: Crash) -> int | None:
    """Without its tag. Where the report gives none, the one that the instruction and the registers give."""
    address = crash.signal.fault_address
    # For a general protection fault x86 has no address, and the kernel puts 0 in its place.
    if address is None or crash.signal.code == "SI_KERNEL":
        address = crash.access.address if crash.access else None
    return None if address is None else crash.untagged(address)


def statement_with(crash: Crash, *phrases: str) -> Line | None:
    return next((line for line in crash.statements if any(phrase in line.text for phrase in phrases)), None)


def last_words(crash: Crash) -> list[Line]:
    """What the process logged just before: its last few lines, and those that it logged as fatal."""
    last = [line for line in crash.log[-_LAST_WORDS:] if line.priority or not _prose.search(line.text)]
    return [line for line in crash.log[:-_LAST_WORDS] if line.priority == "F"] + last


def shortened(text: str, most: int = _QUOTED_CHARACTERS) -> str:
    return text if len(text) <= most else (text[: most - 3].rpartition(" ")[0] or text[: most - 3]) + "..."


def name_of(frame: Frame) -> str:
    if frame.function:
        return shortened(bare_name(frame.function), 100)
    if frame.module:
        return frame.module if frame.offset is None else f"{frame.module}+{frame.offset:#x}"
    return "unknown code" if frame.pc is None else f"code at {frame.pc:#x}"


def place_of(frame: Frame) -> str:
    """`Gemm (gemm.cc:88)`, or as much of it as is known."""
    _, file, line = frame.innermost
    detail = f"{base_name(file)}:{line}" if file and line else frame.module if frame.function else None
    return f"{name_of(frame)} ({detail})" if detail else name_of(frame)


def where(crash: Crash) -> str:
    """` in Gemm (gemm.cc:88)`, to end a clause with; empty if no frame is to blame."""
    return f" in {place_of(crash.blamed_frame)}" if crash.blamed_frame else ""


def said(line: Line, speaker: str = "the report says") -> Evidence:
    return Evidence(f"{speaker}: {shortened(line.text)}", line.number)


def logged(line: Line) -> Evidence:
    return said(line, "logged just before")


def on_stack(frame: Frame, remark: str = "") -> Evidence:
    return Evidence(f"frame #{frame.number} is {place_of(frame)}{remark}", frame.report_line)


def signal_evidence(crash: Crash) -> list[Evidence]:
    signal = crash.signal
    if not signal.name:
        return []
    code = f" ({signal.code})" if signal.code else ""
    address = "" if signal.fault_address is None else f" at {signal.fault_address:#x}"
    return [Evidence(f"the signal is {signal.name}{code}{address}", signal.report_line)]


def instruction_evidence(crash: Crash) -> list[Evidence]:
    found = crash.instruction
    return [Evidence(f"the {found.origin} has `{found.text}` at the pc", found.report_line)] if found else []


def access_evidence(crash: Crash) -> list[Evidence]:
    """`str x1, [x0, #16]` writes 8 bytes at x0+16, and x0 is null."""
    access, instruction = crash.access, crash.instruction
    if not access or not instruction or not access.base:
        return []
    size = f"{access.size} byte{'s' * (access.size != 1)} " if access.size else ""
    text = f"`{instruction.text}` {access.kind}s {size}at {access.base}{f'{access.offset:+d}' if access.offset else ''}"
    if (base := base_value(crash)) is not None:
        text += f", and {access.base} is {f'{base:#x}' if base else 'null'}"
    return [Evidence(text, instruction.report_line)]


def base_value(crash: Crash) -> int | None:
    """The value of the access's base register; without the registers, the fault address less the offset."""
    access = crash.access
    if not access or not access.base or access.offset is None or access.base in ("rip", "pc"):
        return None
    address = access.address if access.address is not None else fault_address(crash)
    return None if address is None else (address - access.offset) % (1 << (32 if crash.arch in ("arm", "x86") else 64))


def access_noun(crash: Crash) -> str:
    return {"read": "A read", "write": "A write"}.get(crash.access.kind if crash.access else "", "An access")
