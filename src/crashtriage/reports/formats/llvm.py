"""The stack dump of clang and other LLVM tools."""

import re

from crashtriage.model import Frame, Line
from crashtriage.reports import signals
from crashtriage.reports.frames import COLUMNS, column_frame, symbolizer_frame
from crashtriage.reports.reader import HEX, Match, Reader, reads


class LlvmReader(Reader):
    format = "llvm"
    callers_are_return_addresses = True

    def finish(self) -> None:
        self.is_crash |= bool(self.crash.frames)
        _name_trampoline(self.crash.frames)

    @reads(rf"#?(\d{{1,6}}) +0x({HEX})(?: +(?!in )(.*))?$", opens=True)
    def frame(self, found: Match, line: Line) -> bool:
        text = found[3] or ""
        if self.first is None and not re.search(r"llvm::|clang::|libLLVM|/clang", text):
            return False
        return self.extend_stack(symbolizer_frame(int(found[1]), int(found[2], 16), text), line)

    @reads(COLUMNS, opens=True)
    def frame_without_symbolizer(self, found: Match, line: Line) -> bool:
        return (self.first is not None or "llvm::sys::" in line.text) and self.extend_stack(column_frame(found), line)

    @reads(r"LLVM ERROR: .+", opens=True)
    def fatal_error(self, found: Match, line: Line) -> bool:
        if self.crash.frames or self.crash.message:
            return False
        self.state(line, is_message=True)
        self.is_crash = True
        return True

    @reads(r"PLEASE submit a bug report|Stack dump\b", opens=True)
    def header(self, found: Match, line: Line) -> bool:
        self.is_crash |= line.text.startswith("Stack dump")
        return not self.crash.frames

    @reads(r"0\. +Program arguments: \"?([^ \"]+)")
    def program(self, found: Match, line: Line) -> None:
        self.crash.process.name = found[1]

    @reads(r"\d{1,3}\. +(\S.*)")
    def activity(self, found: Match, line: Line) -> bool:
        if not self.crash.frames:
            self.state(line, "Stack dump: " + found[1][:400])
        return not self.crash.frames

    @reads(r"\S{1,200}: (?:error: \S+ frontend command failed|note: diagnostic msg)")
    def driver(self, found: Match, line: Line) -> None:
        """The driver's account of the same death."""

    @reads(rf"\S{{1,200}}: error: unable to execute command: ({signals.DESCRIPTION})")
    def signal(self, found: Match, line: Line) -> None:
        self.crash.signal = signals.signal_at(line, signals.DESCRIPTIONS[found[1].lower()])


def _name_trampoline(frames: list[Frame]) -> None:
    """The dump is printed from a signal handler. The first nameless libc frame under it is the signal's return."""
    handlers = [index for index, frame in enumerate(frames[:8]) if "llvm::sys::" in (frame.function or "")]
    for frame in frames[handlers[0] : handlers[0] + 8] if handlers else ():
        if (frame.module or "").startswith(("libc.", "libc-", "libpthread", "linux-vdso", "ld-musl")):
            frame.is_trampoline = frame.function is None
            return
