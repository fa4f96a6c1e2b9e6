"""SIGBUS: a mapping with nothing behind it, or an address that is not aligned."""

import re
from collections.abc import Iterator

from crashtriage.model import Confidence, Crash, Evidence, Frame
from crashtriage.names import words_in
from crashtriage.rules import facts
from crashtriage.rules.finding import Finding

# The registers that hold memcpy's destination and source on entry.
_COPY_REGISTERS = {"arm64": ("x0", "x1"), "arm": ("r0", "r1"), "x86_64": ("rdi", "rsi"), "riscv64": ("a0", "a1")}
_COPY_STRIDE = 256
_MAPPING_WORDS = {"mmap", "mapped", "mmapped", "shm", "shmem", "ashmem", "mdb", "wal", "memfd"}
_SHARED_MEMORY = re.compile(r"/dev/shm|/dev/ashmem|/memfd:|/SYSV|hugepage")


def mapped_file(crash: Crash) -> Iterator[Finding]:
    signal = crash.signal
    if signal.name != "SIGBUS" or signal.code not in (None, "BUS_ADRERR", "BUS_OBJERR"):
        return
    evidence = facts.signal_evidence(crash)
    copy = facts.frame_among(facts.machinery(crash)[:6], "copies")
    fill = facts.frame_among(facts.machinery(crash)[:6], "fills")
    direction, shown = _direction(crash, copy, fill)
    evidence += shown
    mapping = crash.mapping_at(signal.fault_address) if signal.fault_address is not None else None
    file = mapping.name if mapping and mapping.name.startswith("/") else None
    if mapping and file:
        offset = crash.untagged(signal.fault_address or 0) - mapping.start + (mapping.offset or 0)
        evidence.append(Evidence(f"the address is at offset {offset:#x} of {file}", mapping.report_line))
    elif signal.fault_address is not None and signal.fault_address == crash.pc and crash.frames:
        file, direction = crash.frames[0].path, "Fetching code from"
    named = next(
        (frame for frame in crash.frames[:8] if _MAPPING_WORDS.intersection(words_in(frame.function or ""))), None
    )
    evidence += [facts.on_stack(frame) for frame in (copy or fill, named) if frame and not shown]
    confidence: Confidence = (
        "confirmed" if signal.code and file else "likely" if signal.code or file or copy or fill else "possible"
    )
    summary = (
        f"{direction} {file or 'a mapped file or shared memory'}{facts.where(crash)} hit a page with nothing behind it"
    )
    if file and _SHARED_MEMORY.match(file):
        summary += ": the shared memory is full, or smaller than its mapping."
        steps = [
            "Check the free space (`df /dev/shm`; a container has 64 MB unless given --shm-size).",
            "Reserve the size with posix_fallocate before mapping: it fails with an error, not with a signal.",
        ]
    elif direction.startswith("A write"):
        summary += ": the file is shorter than its mapping, or the disk is full."
        steps = [
            f"Check the free space where {file or 'the file'} lies, and its size against the length that is mapped.",
            "Reserve its blocks with posix_fallocate before mapping; ftruncate alone leaves holes.",
        ]
    else:
        summary += ": the file was probably truncated or rewritten while mapped."
        steps = [
            f"Find what writes {file or 'the mapped file'} while it is in use: a download, an update, an open with "
            "O_TRUNC.",
            "Write a new file and rename it over the old one, or read the file into memory and do not map it.",
        ]
    if not file:
        steps.append(
            "To name the file, get the map: the whole tombstone from `adb bugreport`, or gdb's `info proc mappings`."
        )
    yield Finding("mmap-fault", confidence, summary, evidence, steps, is_aside=confidence == "possible" and not named)


def _direction(crash: Crash, copy: Frame | None, fill: Frame | None) -> tuple[str, list[Evidence]]:
    fault, names = facts.fault_address(crash), _COPY_REGISTERS.get(crash.arch or "")
    if crash.access and crash.access.kind != "execute":
        return "A read from" if crash.access.kind == "read" else "A write to", facts.access_evidence(crash)
    if fill:
        return "A write to", []
    if copy and names and fault is not None and all(name in crash.registers for name in names):
        length = crash.register("x2", "r2", "rdx", "a2") or 0
        inside = [
            name
            for name in names
            if -_COPY_STRIDE <= fault - crash.untagged(crash.registers[name]) < length + _COPY_STRIDE
        ]
        if len(inside) == 1:
            role, direction = ("source", "A read from") if inside[0] == names[1] else ("destination", "A write to")
            text = (
                f"the fault address lies in {facts.name_of(copy)}'s {role} ({inside[0]} is "
                f"{crash.registers[inside[0]]:#x})"
            )
            return direction, [Evidence(text, copy.report_line)]
    return "An access to", []


def misalignment(crash: Crash) -> Iterator[Finding]:
    if not facts.is_fault(crash):
        return
    access, address = crash.access, facts.fault_address(crash)
    evidence = facts.signal_evidence(crash) + facts.access_evidence(crash)
    alignment = access.alignment if access else None
    is_off = alignment is not None and address is not None and address % alignment != 0 and address >= facts.NULL_PAGE
    if is_off:
        evidence.append(Evidence(f"that instruction needs an address that is a multiple of {alignment}"))
    at = "an address" if address is None else f"{address:#x}"
    summary = (
        f"{facts.access_noun(crash)}{facts.where(crash)} used {at}, which is not aligned as the instruction requires."
    )
    is_x86 = crash.arch in ("x86", "x86_64")
    if crash.signal.code == "BUS_ADRALN" or (
        is_off and (is_x86 or crash.signal.name == "SIGBUS") and not (crash.signal.code or "").endswith("ERR")
    ):
        yield Finding("misaligned-access", "confirmed", summary, evidence)
    elif "EXC_ARM_DA_ALIGN" in (crash.message or ""):
        yield Finding("misaligned-access", "confirmed", summary, [facts.said(crash.statements[0])])
    elif alignment and is_x86 and address is None:
        summary = (
            f"`{crash.instruction and crash.instruction.text}`{facts.where(crash)} faults unless its address is a "
            f"multiple of {alignment}."
        )
        yield Finding(
            "misaligned-access", "possible", summary, evidence, ["Show the address with gdb's `info registers`."]
        )
    elif crash.signal.name == "SIGBUS" and not crash.signal.code and not is_x86:
        summary = "The address may not be aligned as the instruction requires."
        is_odd = crash.arch == "arm" and address is not None and address % 4 != 0
        yield Finding("misaligned-access", "possible", summary, evidence, is_aside=not is_odd)
