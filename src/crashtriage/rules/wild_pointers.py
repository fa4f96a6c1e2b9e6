"""A pointer that is not null and not good: a jump into nowhere, a poisoned pointer, a damaged heap."""

import re
from collections.abc import Iterator

from crashtriage.model import Crash, Evidence
from crashtriage.rules import facts
from crashtriage.rules.finding import Finding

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
_LARGEST_MEMBER_OFFSET = 1024
_WIDEST_ACCESS = 64
_large_heap_block = re.compile("scudo:secondary|libc_malloc|GWP-ASan")


def bad_jump(crash: Crash) -> Iterator[Finding]:
    top = crash.faulting_frame
    pc = crash.pc if crash.pc is not None else top.pc if top and not top.module else None
    if not facts.is_fault(crash) or pc is None or pc < facts.NULL_PAGE or crash.signal.code == "BUS_ADRERR":
        return
    caller = f"; the caller is {facts.place_of(crash.frames[crash.blame])}" if crash.blame else ""
    summary = f"The program jumped to {pc:#x}, where there is no code to run{caller}."
    is_fetch = crash.access is not None and crash.access.kind == "execute"
    if is_fetch or crash.signal.fault_address in (pc, pc | (crash.arch == "arm")):
        yield Finding(
            "bad-jump", "confirmed", summary, [Evidence("the fault is at the pc itself", crash.signal.report_line)]
        )
    elif top and not top.module and not top.function and crash.signal.fault_address is None and not crash.instruction:
        if re.fullmatch(rb"[ -~]{4,8}\0*", pc.to_bytes(8, "little")):
            yield Finding("bad-jump", "likely", summary, [facts.on_stack(top, ", which reads as text")])
        else:
            # Generated code, and a stripped program, look the same to a debugger.
            yield Finding("bad-jump", "possible", summary, [facts.on_stack(top)], is_aside=pc >= facts.NEVER_MAPPED)


def poison(crash: Crash) -> Iterator[Finding]:
    if not facts.is_fault(crash):
        return
    this = re.search(r"\bthis=(0x[0-9a-f]{8,16})\b", crash.frames[0].arguments or "") if crash.frames else None
    address = int(this[1], 16) if this else facts.fault_address(crash) or 0
    for byte, (cause, writer) in _POISONS.items():
        # A 32-bit pointer, a 64-bit one whose top byte the CPU has dropped, or a whole one.
        patterns = (int.from_bytes(bytes([byte]) * size) for size in (4, 7, 8))
        if any(abs(address - pattern) <= _LARGEST_MEMBER_OFFSET for pattern in patterns):
            state = "freed" if cause == "use-after-free" else "uninitialized"
            summary = f"The pointer {address:#x}{facts.where(crash)} was read from {state} memory."
            yield Finding(cause, "likely", summary, [Evidence(f"{byte:#x} is the byte that {writer}")])


def heap_damage(crash: Crash) -> Iterator[Finding]:
    if crash.message:
        return
    frames = facts.machinery(crash)
    # realloc's copy faults on a bad length as readily as on a bad heap.
    if facts.is_fault(crash) and not facts.frame_among(frames[:1], "copies"):
        inside = facts.frame_among(frames, "deallocators", "allocators")
    else:
        inside = facts.frame_among(frames, "deallocators") if facts.is_abort(crash) else None
    if inside:
        caller = f", called from {facts.place_of(crash.blamed_frame)}" if crash.blamed_frame else ""
        summary = (
            f"The allocator died in {facts.name_of(inside)}{caller}: the heap was damaged earlier, or the pointer is "
            "not its own."
        )
        yield Finding("heap-corruption", "likely", summary, [facts.on_stack(inside)])


def guard_page(crash: Crash) -> Iterator[Finding]:
    address = facts.fault_address(crash) if crash.signal.name == "SIGSEGV" else None
    if address is None:
        return
    here, block = crash.mapping_at(address), crash.mapping_at(address - _WIDEST_ACCESS)
    is_guard = not here or here.permissions == "---"
    if is_guard and block and block.permissions == "rw-" and _large_heap_block.search(block.name):
        summary = (
            f"{facts.access_noun(crash)}{facts.where(crash)} ran off the end of a heap block, onto the guard page "
            "behind it."
        )
        shown = Evidence(f"the address is {address - block.end} bytes past the end of {block.name}", block.report_line)
        yield Finding("buffer-overflow", "likely", summary, [*facts.access_evidence(crash), shown])
