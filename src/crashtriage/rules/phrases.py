"""The pieces of a summary, and the evidence, that several rules share."""

import re

from crashtriage.model import Crash, Evidence, Frame, Line, base_name
from crashtriage.names import bare_name
from crashtriage.rules.frame_kinds import own_inline_in_template
from crashtriage.rules.questions import base_value

_QUOTED_CHARACTERS = 240


def shortened(text: str, most: int = _QUOTED_CHARACTERS) -> str:
    """Cut at a space, where there is one."""
    if len(text) <= most:
        return text
    start = text[: most - len("...")]
    return (start.rpartition(" ")[0] or start) + "..."


def text_from_memory(crash: Crash, text: str) -> str:
    """`the text "Alice"`, unless that may be a part of what redaction has taken out, or of a process's secrets."""
    return "text" if crash.is_redacted or crash.facts.is_from_memory else f'the text "{text}"'


def listed(words: list[str], conjunction: str) -> str:
    """`a, b and c`."""
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def in_bytes(count: int) -> str:
    """`293 MB`, `1.5 GB`."""
    size = float(count)
    for unit in ("bytes", "KB", "MB", "GB", "TB", "PB"):
        if size < 1024 or unit == "PB":
            break
        size /= 1024
    return f"{size:,.0f} {unit}" if size >= 10 or unit == "bytes" else f"{size:.1f} {unit}"


def without_backticks(text: str) -> str:
    """In a step they mark a command of ours, so a name from the report must not have any."""
    return text.replace("`", "'")


def name_of(frame: Frame) -> str:
    """`Gemm`, or else `libocr.so+0x760`."""
    if frame.function:
        return without_backticks(shortened(bare_name(frame.function), 100))
    if frame.module:
        return without_backticks(frame.module) + ("" if frame.offset is None else f"+{frame.offset:#x}")
    return "unknown code" if frame.pc is None else f"code at {frame.pc:#x}"


def libc_name(frame: Frame) -> str:
    """As a programmer knows it: `memcpy` for `__memcpy_avx_unaligned_erms`."""
    name = re.sub(r"^_+(?:GI_+)?(?:libc_|platform_|aeabi_)?", "", name_of(frame))
    return name.partition("_")[0] if name.startswith(("mem", "str", "wcs")) else name


def place_of(frame: Frame) -> str:
    """`Gemm (gemm.cc:88)`, or as much of it as is known."""
    frame = own_inline_in_template(frame) or frame
    _, file, line = frame.innermost
    if file and line:
        return without_backticks(f"{name_of(frame)} ({base_name(file)}:{line})")
    if frame.function and frame.module:
        return without_backticks(f"{name_of(frame)} ({frame.module})")
    if frame.hint and frame.hint.kind in ("function", "class", "file"):
        return without_backticks(f"{name_of(frame)} ({shortened(frame.hint.label, 120)})")
    return name_of(frame)


def where(crash: Crash) -> str:
    """` in Gemm (gemm.cc:88)`, to end a clause with; empty if no frame is to blame."""
    return f" in {place_of(crash.blamed_frame)}" if crash.blamed_frame else ""


def access_noun(crash: Crash) -> str:
    """`A read`, `A write` or `An access`, to begin a summary with."""
    return {"read": "A read", "write": "A write"}.get(crash.access.kind if crash.access else "", "An access")


def said(line: Line, speaker: str = "the report says") -> Evidence:
    """Quotes a statement of the report."""
    return Evidence(f"{speaker}: {shortened(line.text)}", line.number)


def logged(line: Line) -> Evidence:
    """Quotes a line of the log."""
    return said(line, "logged just before")


def on_stack(frame: Frame, remark: str = "") -> Evidence:
    """Points to a frame."""
    return Evidence(f"{label_of(frame)} is {place_of(frame)}{remark}", frame.report_line)


def label_of(frame: Frame) -> str:
    """`frame #3`, if the report numbers its frames."""
    return "a frame" if frame.number is None else f"frame #{frame.number}"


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
    text = f"`{instruction.text}` {access.kind}s"
    if access.size:
        text += " 1 byte" if access.size == 1 else f" {access.size} bytes"
    text += f" at {access.base}{access.offset:+d}" if access.offset else f" at {access.base}"
    if (base := base_value(crash)) is not None:
        text += f", and {access.base} is {hex(base) if base else 'null'}"
    return [Evidence(text, instruction.report_line)]
