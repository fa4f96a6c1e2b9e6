"""What gdb's and lldb's sessions share: several stacks, printed in any order, of which one is the crash."""

import re

from crashtriage import limits
from crashtriage.model import Frame, Line, Source
from crashtriage.reports.reader import Reader

_DYING = re.compile(r"abort|raise|assert|terminate|<signal|_sigtramp|pthread_kill|panic|__stack_chk")
_WAITING = re.compile(
    r"wait|poll|futex|select|sleep|syscall|kevent|mach_msg|workq|accept|recv|pause|sigsuspend|^_*(?:libc_|GI_+)*read$"
)


class DebuggerReader(Reader):
    callers_are_return_addresses = True

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.stacks: list[tuple[str | None, list[Frame], int]] = []
        self.thread: str | None = None
        self.crashed_thread: str | None = None
        self.stop_frame: Frame | None = None
        # The debugger stopped at a breakpoint or on Ctrl-C, so the stacks that follow are of a living program.
        self.is_paused = False
        self.starts_new_stack = True

    @property
    def is_complete(self) -> bool:
        return bool(self.stacks)

    def add_stack_frame(self, frame: Frame, line: Line) -> bool:
        """False if the frame begins a stack that cannot be of this crash."""
        if self.starts_new_stack or self.restarts(frame):
            if frame.number == 0 and self._is_other_crash(frame):
                return False
            self.start_stack(None)
            self.starts_new_stack = False
            if len(self.stacks) == 16 * limits.REPORT_ITEMS:
                del self.stacks[len(self.stacks) // 2]
            self.stacks.append((self.thread, self.stack, 0))
        if len(self.stack) == limits.STACK_FRAMES:
            thread, frames, omitted = self.stacks[-1]
            self.stacks[-1] = (thread, frames, omitted + 1)
        self.add_frame(frame, line)
        return True

    def _is_other_crash(self, top: Frame) -> bool:
        tops = [frames[0] for thread, frames, _ in self.stacks if thread == self.thread and frames[0].number == 0]
        return self.thread is None and bool(tops) and not any(_same_place(top, known) for known in tops)

    def finish(self) -> None:
        crash = self.crash
        if self.stacks and not self.is_paused:
            _, crash.frames, crash.frames_omitted = max(self.stacks, key=self._claim_to_be_the_crash)
        if self.stop_frame and not (crash.frames and crash.frames[0].number == 0) and not crash.frames[1:]:
            crash.frames = [self.stop_frame]
        self.is_crash = not self.is_paused and (self.is_crash or bool(crash.frames))

    def _claim_to_be_the_crash(self, stack: tuple[str | None, list[Frame], int]) -> tuple[bool | int, ...]:
        thread, frames, _ = stack
        names = [frame.function or "" for frame in frames[:12]]
        return (
            thread is None or self.crashed_thread is None or thread == self.crashed_thread,
            self.stop_frame is not None and _same_place(self.stop_frame, frames[0]),
            thread is None and len(frames) > 1,
            any(_DYING.search(name) for name in names),
            not any(_WAITING.search(name) for name in names[:3]),
            thread == "1",
            frames[0].number == 0,
            len(frames),
        )


def _same_place(one: Frame, other: Frame) -> bool:
    if one.pc is not None and other.pc is not None:
        return one.pc == other.pc
    return one.function == other.function
