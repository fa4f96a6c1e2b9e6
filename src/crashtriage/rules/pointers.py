"""What the address of a fault gives away: null, the end of the stack, a poisoned pointer, a jump into nowhere."""

import re
from collections.abc import Iterator

from crashtriage.model import Confidence, Crash, Evidence
from crashtriage.names import recursion
from crashtriage.rules import facts
from crashtriage.rules.finding import Finding

# Linux maps nothing below vm.mmap_min_addr, which is 32 or 64 KB.
_NEVER_MAPPED = 1 << 16
_LARGEST_FRAME = 1 << 16
_AT_STACK_POINTER = 256
_DEEP_STACK = 1000
# What allocators and compilers fill memory with.
_POISONS = {
    0x5A: ("use-after-free", "jemalloc writes over freed memory"),
    0xE5: ("use-after-free", "Mozilla's allocator writes over freed memory"),
    0xDD: ("use-after-free", "debug allocators write over freed memory"),
    0xEF: ("use-after-free", "Android's malloc debug writes over freed memory"),
    0xA5: ("uninitialized-memory", "jemalloc writes into new memory"),
    0xBE: ("uninitialized-memory", "ASan writes into new memory"),
    0xEB: ("uninitialized-memory", "Android's malloc debug writes into new memory"),
    0xAA: ("uninitialized-memory", "clang's -ftrivial-auto-var-init=pattern writes into variables"),
}


def null_pointer(crash: Crash) -> Iterator[Finding]:
    if not facts.is_fault(crash) or crash.signal.code in ("BUS_ADRALN", "BUS_ADRERR"):
        return
    address, top = facts.fault_address(crash), crash.faulting_frame
    evidence = facts.signal_evidence(crash) + facts.access_evidence(crash)
    if stated := facts.statement_with(crash, "null pointer", "zero page", "not stack'd", "EXC_BAD_ACCESS"):
        evidence.append(facts.said(stated))
    # A tombstone's pc of 0 can also be a frame that could not be made relative.
    if crash.pc == 0 or (top and top.pc == 0 and not top.module and not address):
        summary = f"A null function pointer was called{facts.where(crash)}."
        steps = ["Find the callback, virtual table or dlsym result that is called there, and why it was never set."]
        yield Finding(
            "null-dereference", "confirmed", summary, evidence + [facts.on_stack(f) for f in crash.frames[:1]], steps
        )
        return
    confidence: Confidence | None = None
    if address is not None:
        below_zero = min(-address % (1 << bits) for bits in (32, 56, 64) if address < 1 << bits)
        is_null_base = facts.base_value(crash) == 0
        confidence = "confirmed" if address < facts.NULL_PAGE or is_null_base else None
        confidence = confidence or ("likely" if address < _NEVER_MAPPED or 1 < below_zero <= 256 else None)
    elif stated and "null pointer" in stated.text:
        confidence = "likely"
    if confidence:
        offset = f" (at {address:#x})" if address else ""
        summary = f"{facts.access_noun(crash)} went through a null pointer{offset}{facts.where(crash)}."
        yield Finding("null-dereference", confidence, summary, evidence)
    elif address is None:
        yield from _null_argument(crash, evidence)


def _null_argument(crash: Crash, evidence: list[Evidence]) -> Iterator[Finding]:
    """A debugger prints no fault address, but it does print arguments."""
    frames = crash.frames[: (crash.blame or 0) + 1]
    for frame in (frame for frame in frames if frame.arguments):
        nulls = re.findall(
            r"(?<![\w@])(\w{1,64})=(?:\w{1,64}@entry=)?(0x0{0,16}[0-9a-f]{0,3})\b", frame.arguments or ""
        )
        nulls = [(name, value) for name, value in nulls if name == "this" or not int(value + "0", 16)]
        if nulls:
            name, value = next((null for null in nulls if null[0] == "this"), nulls[0])
            # Many functions take an optional pointer, so only the object, or what the source line uses, is telling.
            is_used = name == "this" or any(
                f"{name}->" in line.text or f"*{name}" in line.text for line in crash.source_lines if line.is_blamed
            )
            summary = (
                f"{facts.name_of(frame)} was called with {name}={value}, and {'used' if is_used else 'may have used'} "
                "that null pointer."
            )
            shown = Evidence(f"frame #{frame.number} has {name}={value}", frame.report_line)
            yield Finding(
                "null-dereference",
                "likely" if is_used else "possible",
                summary,
                [*evidence, shown],
                is_aside=not is_used and len(nulls) > 1,
            )
            return


def stack_exhaustion(crash: Crash) -> Iterator[Finding]:
    is_fault, frames = facts.is_fault(crash), crash.frames
    depth = max(len(frames) + crash.frames_omitted, (frames[-1].number or 0) if frames else 0)
    if (
        not is_fault
        and not facts.statement_with(crash, "stack-overflow")
        and (crash.signal.name or depth < _DEEP_STACK)
    ):
        return
    address, sp, evidence = facts.fault_address(crash), crash.sp, facts.signal_evidence(crash)
    confidence: Confidence | None = None
    if address is not None and sp is not None and crash.signal.code != "BUS_ADRALN" and address != crash.pc:
        distance = address - crash.untagged(sp)
        if not -_LARGEST_FRAME <= distance <= _LARGEST_FRAME or address < _NEVER_MAPPED:
            return
        # Above the stack pointer lies the end of the stack too, and a runaway copy ends on that page's first byte.
        if distance <= _AT_STACK_POINTER or address % facts.NULL_PAGE:
            confidence = "confirmed" if abs(distance) <= _AT_STACK_POINTER else "likely"
            side = f"{abs(distance):,} bytes {'above' if distance > 0 else 'below'}" if distance else "at"
            evidence.append(Evidence(f"the fault address is {side} the stack pointer", crash.signal.report_line))
    elif address is not None and address < _NEVER_MAPPED:
        return
    elif crash.access and crash.access.kind == "write" and crash.access.base in ("sp", "rsp", "esp"):
        confidence = "likely"
        evidence += facts.access_evidence(crash)
    elif frames and re.search(
        r"Cannot access memory at address 0x7ff\w{5}ff?\w{2}\b|address 0x7fffff[0-9a-e]", frames[0].arguments or ""
    ):
        confidence = "likely"
        evidence.append(Evidence("the debugger cannot read the top frame's own variables", frames[0].report_line))
    cycle = recursion([frame.function or frame.pc for frame in frames])
    if (
        cycle
        and (cycle.repeats >= 8 or depth >= _DEEP_STACK)
        and (
            confidence
            or cycle.start + cycle.length * (cycle.repeats + 1) > len(frames)
            or depth >= _DEEP_STACK
            or crash.message
        )
    ):
        first = frames[cycle.start]
        evidence.append(Evidence(f"{facts.name_of(first)} recurs at least {cycle.repeats:,} times", first.report_line))
        summary = f"The stack ran out in a runaway recursion through {facts.place_of(first)}."
        steps = [f"Find why the recursion through {facts.name_of(first)} does not end, or bound its depth."]
        yield Finding(
            "stack-overflow",
            "confirmed" if crash.message and not is_fault else confidence or "likely",
            summary,
            evidence,
            steps,
        )
    elif depth >= _DEEP_STACK:
        evidence.append(Evidence(f"the stack is at least {depth:,} frames deep", frames[-1].report_line))
        yield Finding("stack-overflow", confidence or "likely", f"The stack ran out{facts.where(crash)}.", evidence)
    elif confidence:
        yield Finding("stack-overflow", confidence, f"The stack ran out{facts.where(crash)}.", evidence)


def bad_jump(crash: Crash) -> Iterator[Finding]:
    top = crash.faulting_frame
    pc = crash.pc if crash.pc is not None else top.pc if top and not top.module else None
    if not facts.is_fault(crash) or pc is None or pc < facts.NULL_PAGE or crash.signal.code == "BUS_ADRERR":
        return
    summary = f"The program jumped to {pc:#x}, where there is no code to run"
    summary += f"; the caller is {facts.place_of(crash.blamed_frame)}." if crash.blame and crash.blamed_frame else "."
    evidence = facts.signal_evidence(crash)
    is_fetch = crash.access is not None and crash.access.kind == "execute"
    if is_fetch or crash.signal.fault_address in (pc, pc | 1 if crash.arch == "arm" else pc):
        evidence.append(Evidence("the fault address is the pc itself", crash.signal.report_line))
        yield Finding("bad-jump", "confirmed", summary, evidence)
    elif top and not top.module and not top.function and crash.signal.fault_address is None and not crash.instruction:
        is_text = pc >> 24 > 0 and all(0x20 <= byte < 0x7F for byte in pc.to_bytes(8, "little").rstrip(b"\0"))
        remark = ", which reads as text" if is_text else ", in no known module"
        confidence: Confidence = "likely" if is_text or pc < _NEVER_MAPPED else "possible"
        yield Finding(
            "bad-jump", confidence, summary, [*evidence, facts.on_stack(top, remark)], is_aside=confidence == "possible"
        )


def poison(crash: Crash) -> Iterator[Finding]:
    if not facts.is_fault(crash):
        return
    this = re.search(r"\bthis=(0x[0-9a-f]{8,16})", crash.frames[0].arguments or "") if crash.frames else None
    address = int(this[1], 16) if this else facts.fault_address(crash) or 0
    # A member's offset changes the low bytes, and the CPU may drop the top one.
    body = address.to_bytes(8, "little").rstrip(b"\0")[2:7]
    if (
        len(body) >= 2
        and len(set(body)) == 1
        and body[0] in _POISONS
        and (len(body) > 2 or address >> 8 & 0xF0 == body[0] & 0xF0)
    ):
        cause, writer = _POISONS[body[0]]
        state = "freed" if cause == "use-after-free" else "uninitialized"
        summary = f"The pointer {address:#x}{facts.where(crash)} was read from {state} memory."
        shown = Evidence(f"{body[0]:#x} is the byte that {writer}", crash.signal.report_line)
        yield Finding(cause, "likely", summary, [*facts.signal_evidence(crash), shown])


def heap_damage(crash: Crash) -> Iterator[Finding]:
    frames = facts.machinery(crash)
    frees = facts.frame_among(frames, "deallocators")
    if facts.is_fault(crash) and not crash.message and not facts.frame_among(frames[:1], "copies"):
        inside = frees or facts.frame_among(frames, "allocators")
    else:
        inside = frees if facts.is_abort(crash) and not crash.message else None
    if inside:
        caller = f", called{facts.where(crash).replace(' in ', ' from ', 1)}" if crash.blamed_frame else ""
        summary = (
            f"The allocator died in {facts.name_of(inside)}{caller}: the heap was damaged earlier, or the pointer is "
            "not its own."
        )
        yield Finding("heap-corruption", "likely", summary, [*facts.signal_evidence(crash), facts.on_stack(inside)])


def guard_page(crash: Crash) -> Iterator[Finding]:
    address = facts.fault_address(crash) if crash.signal.name == "SIGSEGV" and crash.mappings else None
    if address is None:
        return
    here, before = crash.mapping_at(address), crash.mapping_at((address & -facts.NULL_PAGE) - 1)
    is_heap = before and before.permissions == "rw-" and re.search("scudo:secondary|libc_malloc|GWP-ASan", before.name)
    if (
        before
        and is_heap
        and before is not here
        and address - before.end < 64
        and (not here or here.permissions == "---")
    ):
        summary = (
            f"{facts.access_noun(crash)}{facts.where(crash)} ran off the end of a heap block, onto the guard page "
            "behind it."
        )
        shown = Evidence(
            f"the address is {address - before.end} bytes past the end of {before.name}", before.report_line
        )
        yield Finding(
            "buffer-overflow", "likely", summary, [*facts.signal_evidence(crash), *facts.access_evidence(crash), shown]
        )
