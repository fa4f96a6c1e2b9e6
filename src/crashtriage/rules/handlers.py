"""Finds where a signal's handler ends, and the code that it interrupted begins.

A stack that a program prints of itself begins inside its handler. Under that lies the return to the kernel, the
trampoline, which only a debugger is sure to name.
"""

from collections.abc import Callable
from itertools import takewhile

from crashtriage.model import DEEPEST_SIGNAL_HANDLER, Crash, Frame
from crashtriage.rules import frame_kinds as kinds
from crashtriage.rules.catalogue import names

_PAGE = 4096
# glibc aligns its trampoline on x86-64, where a return address is so aligned only by chance.
_TRAMPOLINE_ALIGNMENT = 16
# How many frames of any name are taken for a handler's, on the strength of a trampoline under them.
_MOST_HANDLER_FRAMES = 6
_FAULTS = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE")


def mark_handlers(crash: Crash) -> None:
    """Sets `is_in_handler`. The frames must have their `is_runtime`."""
    if crash.faulting_index is not None:
        for frame in crash.frames[: crash.faulting_index]:
            frame.is_in_handler = True
        return
    frames = crash.frames[:DEEPEST_SIGNAL_HANDLER]
    for index, frame in enumerate(frames):
        if frame.is_trampoline and not frame.trust and _starts_thread(crash.frames, index):
            frame.is_trampoline = False
    count = max((index + 1 for index, frame in enumerate(frames) if frame.returns_from_signal), default=0)
    if not count and len(frames) > 1 and kinds.is_listed(frames[0], "misnamed_trampolines") and crash.signal.name:
        count = 1
    # A checker shows the fault itself, unless a handler has raised the signal again.
    if not crash.facts.checker or (crash.signal.name in _FAULTS and frames and kinds.is_listed(frames[0], "abort")):
        count = count or _index_of_pc(crash)
        # A handler that raises its signal again can have set off another.
        while count < len(frames) and (more := _handler_frames(crash, crash.frames[count:], is_top=not count)):
            count += more
    for frame in crash.frames[:count]:
        frame.is_in_handler = True


def count_through_last(frames: list[Frame], is_wanted: Callable[[Frame], bool]) -> int:
    """How many frames lead down to the last wanted one, with no named function of the program's among them."""
    count = 0
    for index, frame in enumerate(frames[:DEEPEST_SIGNAL_HANDLER]):
        if is_wanted(frame):
            count = index + 1
        elif frame.function and not frame.is_runtime:
            break
    return count


def _index_of_pc(crash: Crash) -> int:
    """A report that gives the pc at the signal thereby says which frame was interrupted."""
    pcs = [frame.pc for frame in crash.frames[:DEEPEST_SIGNAL_HANDLER]]
    index = pcs.index(crash.pc) if crash.pc and crash.pc in pcs else 0
    # A debugger shows the registers of whichever frame is selected, so a handler and its trampoline must be in sight.
    above = crash.frames[:index]
    return index if above and above[-1].is_runtime and not all(frame.is_runtime for frame in above) else 0


def _handler_frames(crash: Crash, frames: list[Frame], *, is_top: bool) -> int:
    """How many of these frames are a handler's; 0 if the first is not."""
    is_at_fault = _is_at_fault(crash) if is_top else not frames[0].is_runtime
    trampoline = _possible_trampoline(frames)
    if trampoline and _is_trampoline(crash, frames, trampoline, is_at_fault=is_at_fault):
        return trampoline + 1
    count = count_through_last(frames, lambda frame: kinds.may_handle_signal(frame) or kinds.takes_stack(frame))
    own = [frame for frame in frames[:count] if not frame.is_runtime]
    if any(kinds.is_listed(frame, "signal_emitters") for frame in frames[count : count + 2]):
        return 0
    if len(own) > 1 and any(map(kinds.takes_stack, own)) and any(map(kinds.may_handle_signal, own)):
        return count
    if is_at_fault or not is_top:
        return 0
    prints_after_fault = crash.signal.name in _FAULTS and any(map(kinds.prints_stack, own))
    return count if prints_after_fault or any(map(kinds.handles_fatal_signal, own)) else 0


def _is_at_fault(crash: Crash) -> bool:
    """The top frame is the program's own, and the registers or a debugger show that it took the signal itself."""
    top = crash.frames[0]
    # Where a frame's pc is an offset into its module, it still has the register's place within a page.
    has_the_pc = crash.pc is not None and top.pc is not None and (crash.pc - top.pc) % _PAGE == 0
    is_debuggers_stop = top.arguments is not None and crash.signal.name is not None
    return not top.is_runtime and (has_the_pc or is_debuggers_stop)


def _possible_trampoline(frames: list[Frame]) -> int | None:
    """The index of the first frame under the program's own that has no name, or a wrong one, and is the system's."""
    own: list[Frame] = []
    for index, frame in enumerate(frames[:DEEPEST_SIGNAL_HANDLER]):
        is_nameless = not frame.function and (not frame.module or frame.module in names("trampoline_modules"))
        if own and (is_nameless or kinds.is_listed(frame, "misnamed_trampolines")):
            is_near = sum(not kinds.takes_stack(caller) for caller in own) <= _MOST_HANDLER_FRAMES
            return index if is_near and not _starts_thread(frames, index) else None
        if not frame.is_runtime:
            own.append(frame)
    return None


def _is_trampoline(crash: Crash, frames: list[Frame], index: int, *, is_at_fault: bool) -> bool:
    """The C library also calls the program in other ways, as from qsort and pthread_once."""
    trampoline, above = frames[index], frames[:index]
    is_under_handler = kinds.handles_fatal_signal(above[-1])
    if is_at_fault:
        return is_under_handler and trampoline.module is not None
    if is_under_handler or trampoline.function or trampoline.module in names("vdso_modules"):
        return True
    is_fault = crash.signal.name in _FAULTS
    if not trampoline.module:
        # It may as well be generated code, which calls functions of any name.
        return is_fault and any(map(kinds.prints_stack, above))
    if any(map(kinds.may_handle_signal, above)):
        return True
    if any(kinds.is_listed(frame, "libc_callers") for frame in takewhile(kinds.is_libc, frames[index + 1 :])):
        return False
    # After a fault, only its handler is left to print a stack or to abort.
    is_after_fault = is_fault and any(kinds.prints_stack(frame) or kinds.is_listed(frame, "abort") for frame in above)
    return is_after_fault or _is_aligned_as_trampoline(crash, trampoline)


def _is_aligned_as_trampoline(crash: Crash, frame: Frame) -> bool:
    is_x86_64 = crash.arch in (None, "x86_64") and "aarch64" not in (frame.path or "")
    address = frame.pc if frame.offset is None else frame.offset
    is_aligned = address is not None and address % _TRAMPOLINE_ALIGNMENT == 0
    return is_x86_64 and is_aligned and frame.module in names("glibc_modules")


def _starts_thread(frames: list[Frame], index: int) -> bool:
    """Nothing of the program's lies under the frame, but for its nameless entry point."""
    below = frames[index + 1 :]
    if len(below) > 1 and not below[-1].function and kinds.is_libc(below[-2]):
        below = below[:-1]
    is_under_main = index > 0 and frames[index - 1].function == "main"
    return is_under_main or all(map(kinds.is_libc, below))
