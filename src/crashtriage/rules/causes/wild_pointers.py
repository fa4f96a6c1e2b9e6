"""A pointer that is not null and not good: a jump into nowhere, a poisoned pointer, a damaged heap."""

import re
from collections.abc import Iterator

from crashtriage.model import Crash, Evidence
from crashtriage.rules import phrases, pointers, questions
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
    0xCD: ("uninitialized-memory", "Microsoft's debug heap writes into new memory"),
    0xCC: ("uninitialized-memory", "Microsoft's debug builds write into variables"),
}
_LARGEST_MEMBER_OFFSET = 1024
_WIDEST_ACCESS = 64
_LARGEST_GUARD = 1 << 16
_DEALLOCATORS = ("deallocators", "system_deallocators")
_DATA_MAPPING = r"\[(?:heap|anon:(?:scudo:|libc_malloc))"
_large_heap_block = re.compile("scudo:secondary|libc_malloc|GWP-ASan")


def bad_jump(crash: Crash) -> Iterator[Finding]:
    top = crash.faulting_frame
    pc = crash.pc
    if pc is None and top and not top.module:
        pc = top.pc
    is_lost_destructor = not crash.signal.name and questions.frame_among(crash.frames[1:2], "thread_exits")
    if not (questions.is_fault(crash) or is_lost_destructor) or pc is None or pc < questions.NULL_PAGE:
        return
    # On Linux, a SIGBUS at a pc inside a library means that its file has been cut short.
    is_in_lost_file = crash.signal.name == "SIGBUS" and not crash.signal.code and top and top.module
    if not crash.facts.system and (is_in_lost_file or crash.signal.code == "BUS_ADRERR"):
        return
    blamed = crash.blamed_frame
    caller = f"; the caller is {phrases.place_of(blamed)}" if blamed and crash.blame and blamed is not top else ""
    summary = f"The program jumped to {pc:#x}, where there is no code to run{caller}."
    is_fetch = crash.access is not None and crash.access.kind == "execute"
    thumb_bit = 1 if crash.arch == "arm" else 0
    if is_fetch or crash.signal.fault_address in (pc, pc | thumb_bit):
        shown = Evidence("the fault is at the pc itself", crash.signal.report_line)
        yield Finding("bad-jump", "confirmed", summary, [shown])
    elif top and not top.module and not top.function and crash.signal.fault_address is None and not crash.instruction:
        if questions.frame_among(crash.frames[1:2], "thread_exits", "exits"):
            yield Finding("bad-jump", "likely", summary, [phrases.on_stack(crash.frames[1], ", which calls handlers")])
        elif pointers.as_text(pc, crash.pointer_bits):
            yield Finding("bad-jump", "likely", summary, [phrases.on_stack(top, ", which reads as text")])
        else:
            # Generated code, and a stripped program, look the same to a debugger.
            yield Finding(
                "bad-jump", "possible", summary, [phrases.on_stack(top)], is_aside=pc >= questions.NEVER_MAPPED
            )


def jump_into_data(crash: Crash) -> Iterator[Finding]:
    """With no registers, the name of the top frame's mapping still shows that it holds no code."""
    top = crash.faulting_frame
    if questions.is_fault(crash) and top and not top.function and re.search(_DATA_MAPPING, top.path or ""):
        summary = (
            f"The program jumped into the heap{phrases.where(crash)}, as a virtual call on a freed object does when "
            "its "
            "memory has been used again."
        )
        yield Finding("bad-jump", "likely", summary, [phrases.on_stack(top, f", in {top.path}")])


def smashed_stack(crash: Crash) -> Iterator[Finding]:
    """The debugger has read text where return addresses should be."""
    nameless = [frame for frame in crash.frames if frame.pc and not frame.function and not frame.module]
    texts = [(frame, text) for frame in nameless if (text := pointers.as_text(frame.pc or 0, crash.pointer_bits))]
    # Past the end of a stack that it cannot follow, a debugger prints any data as frames.
    is_certain = bool(texts) and texts[0][0].trust in ("context", "cfi")
    if (len(texts) < 2 and not is_certain) or not questions.is_fault(crash) or texts[0][0] is not nameless[0]:
        return
    first = texts[0][0]
    victim = crash.frames[max(crash.frames.index(first) - 1, 0)]
    # With no stack under it, a pc made of text may as well have come from a function pointer.
    if len(texts) < 2 and victim is first:
        return
    if victim is first or (victim.line and not victim.is_runtime) or is_certain:
        shown = phrases.text_from_memory(crash, "".join(text for _, text in texts[:4]))
        where = f" in {phrases.place_of(victim)}" if victim is not first else ""
        summary = f"A buffer on the stack{where} was overrun: the return addresses are overwritten with {shown}."
        steps = ["Find where that text is copied into a local array, and bound the copy.", "@memory-checker"]
        yield Finding("buffer-overflow", "likely", summary, [phrases.on_stack(first, ", which reads as text")], steps)


def poison(crash: Crash) -> Iterator[Finding]:
    """A pointer made of the bytes that an allocator fills memory with."""
    if not questions.is_fault(crash):
        return
    arguments = crash.frames[0].argument_facts if crash.frames else None
    this = arguments.this if arguments else None
    address = (questions.fault_address(crash) or 0) if this is None else this
    # An offset changes only the lowest bytes, so the third is still the pattern's.
    byte = address >> 16 & 0xFF
    if byte in _POISONS:
        cause, writer = _POISONS[byte]
        # A 32-bit pointer, a 64-bit one whose top byte the CPU has dropped, or a whole one.
        patterns = (int.from_bytes(bytes([byte]) * size) for size in (4, 7, 8))
        if any(abs(address - pattern) <= _LARGEST_MEMBER_OFFSET for pattern in patterns):
            state = "freed" if cause == "use-after-free" else "uninitialized"
            summary = f"The pointer {address:#x}{phrases.where(crash)} was read from {state} memory."
            yield Finding(cause, "likely", summary, [Evidence(f"{byte:#x} is the byte that {writer}")])


def heap_damage(crash: Crash) -> Iterator[Finding]:
    """A death inside the allocator, with no message to say why."""
    if crash.message:
        return
    frames = questions.frames_above_blame(crash)
    # realloc's copy faults on a bad length as readily as on a bad heap.
    if questions.frame_among(frames[:1], "copies"):
        return
    # A pc in no library is not the allocator's, although the allocator has jumped there.
    if questions.is_fault(crash) and frames and frames[0].pc and not frames[0].module and not frames[0].function:
        return
    if questions.is_accidental_fault(crash):
        inside = questions.frame_among(frames, *_DEALLOCATORS, "allocators", "system_allocators")
    else:
        # Apple's and Windows' allocators stop at a breakpoint where others abort.
        has_given_up = questions.is_abort(crash) or crash.signal.name == "SIGTRAP" or questions.is_fault(crash)
        inside = questions.frame_among(frames, *_DEALLOCATORS) if has_given_up else None
    pointer = pointers.bad_pointer(crash) if frames and frames[0].argument_facts else None
    if inside and pointer and pointers.is_impossible(crash, pointer) and phrases.name_of(inside).endswith("free"):
        summary = (
            f"{phrases.name_of(inside)} was given {pointer:#x}{phrases.where(crash)}, which cannot be a heap block."
        )
        yield Finding("invalid-free", "likely", summary, [phrases.on_stack(inside)])
    elif inside:
        blamed = crash.blamed_frame
        caller = f", called from {phrases.place_of(blamed)}" if blamed and not blamed.is_runtime else ""
        summary = (
            f"The allocator died in {phrases.name_of(inside)}{caller}: the heap was damaged earlier, or the pointer is "
            "not its own."
        )
        yield Finding("heap-corruption", "likely", summary, [phrases.on_stack(inside)])


def guard_page(crash: Crash) -> Iterator[Finding]:
    """A fault just past a block that has a mapping to itself."""
    address = questions.fault_address(crash) if crash.signal.name == "SIGSEGV" else None
    if address is None:
        return
    here, block = crash.mapping_at(address), crash.mapping_at(address - _WIDEST_ACCESS)
    is_guard = not here or here.permissions == "---"
    if not is_guard or not block or block.permissions != "rw-":
        return
    # An allocator that reserves much and hands it out bit by bit has forbidden pages too, but not just one or two.
    is_fenced = not block.name and here is not None and here.end - here.start <= _LARGEST_GUARD
    if _large_heap_block.search(block.name) or is_fenced:
        noun = "a heap block" if block.name else "a block of memory"
        access = f"{phrases.access_noun(crash)}{phrases.where(crash)}"
        summary = f"{access} ran off the end of {noun}, onto the guard page behind it."
        name = block.name or f"the mapping at {block.start:#x}"
        shown = Evidence(f"the address is {address - block.end} bytes past the end of {name}", block.report_line)
        yield Finding("buffer-overflow", "likely", summary, [*phrases.access_evidence(crash), shown])
