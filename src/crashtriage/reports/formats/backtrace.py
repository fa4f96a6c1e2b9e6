"""Stacks that a program's own signal handler prints, as with backtrace_symbols, or that an editor copies."""

import re

from crashtriage.model import Frame, Line
from crashtriage.reports import signals
from crashtriage.reports.frames import COLUMNS, column_frame, set_function, set_module, set_source, symbolizer_frame
from crashtriage.reports.reader import HEX, Match, Reader, reads

_NUMBER = r"(?:\[bt\]:? ?)?(?:[#\[(] ?\d{1,4}[\]):]*|\d{1,4}[:.]|\[[\w.-]+:\d+\] \[ ?\d+\])? *"

_ANNOUNCEMENT = r"\b(?:[Gg]ot|[Cc]aught|[Rr]eceived|crashed by) (?:fatal )?signal\b"
_LONGEST_PREAMBLE = 40
_HANDLER_NAME = r"(?i)sig\w{0,12}handler|handle\w{0,12}sig|crash_?handler"


class BacktraceReader(Reader):
    format = "runtime"
    callers_are_return_addresses = True

    def begin(self, log: list[Line]) -> None:
        super().begin(log)
        if not self.stack:
            return
        # A server prints its settings and apologies between the signal and the stack.
        recent = log[-_LONGEST_PREAMBLE:]
        starts = [index for index, line in enumerate(recent) if re.search(_ANNOUNCEMENT, line.text[:200])]
        for line in recent[starts[-1] if starts else -4 :]:
            self._read_handler_line(line)

    def _read_handler_line(self, line: Line) -> bool:
        """Programs word the lines above their stack as they please, but name or number the signal in them."""
        signal = self.crash.signal
        named = re.search(rf"\b(SIG[A-Z]{{3,4}})\b|[Ss]ignal:? (\d\d?)\b|({signals.DESCRIPTION})\b", line.text[:200])
        if named and not signal.name and (named[1] or named[2] or " " in named[3] or "ignal" in line.text):
            name = named[1] or (
                signals.NAMES.get(int(named[2])) if named[2] else signals.DESCRIPTIONS[named[3].lower()]
            )
            signal = self.crash.signal = signals.signal_at(line, name if name in signals.FATAL else None)
        address = re.search(
            rf"(?:(?:at address|ccessing address|: Address):? |((?:SEGV|BUS|ILL)_[A-Z]+) )(?:\(nil\)|(?:0x)?({HEX}))",
            line.text[:200],
        )
        if address and signal.name not in (None, "SIGABRT"):
            signal.code, signal.fault_address = address[1], int(address[2] or "0", 16)
        return bool(signal.name and (named or address))

    def finish(self) -> None:
        crash = self.crash
        is_chatter = self.first is not None and self.first.priority in ("V", "D", "I", "W")
        self.is_crash = bool(crash.signal.name) or (len(crash.frames) > 1 and not is_chatter)
        # backtrace() was called in a handler: the nameless libc frame near the top is the signal's return.
        is_in_handler = crash.signal.name or any(
            re.search(_HANDLER_NAME, frame.function or "") for frame in crash.frames[:4]
        )
        for frame in crash.frames[1:5] if is_in_handler else ():
            if (frame.module or "").startswith(("libc.", "libc-", "libpthread", "linux-vdso")):
                frame.is_trampoline = frame.function is None
                break

    def _add(self, frame: Frame, line: Line) -> bool:
        if frame.number is None:
            if self.stack and (line.number or 0) - (self.stack[-1].report_line or 0) > 8:
                return False
            frame.number = len(self.stack) + self.crash.frames_omitted
        return self.extend_stack(frame, line)

    @reads(rf"(?:.{{0,80}}? )??{_NUMBER}([^\s()\[\]]{{1,400}}+) ?(?:\(([^\[]*)\) ?)?\[0x({HEX})\]$", opens=True)
    def symbols_frame(self, found: Match, line: Line) -> bool:
        if found[2] is None and self.first is None:
            return False
        frame = Frame(None, int(found[3], 16))
        # The program's name is its argv[0], to which a server adds its address.
        before = line.text[: found.start(1)].rstrip().rpartition(" ")[2]
        set_module(frame, before if "/" in before and re.search(r":\d+$", found[1]) else found[1])
        set_function(frame, found[2] or "")
        if not frame.function:
            frame.offset, frame.function_offset = frame.function_offset, None
        return self._add(frame, line)

    @reads(r"([\w.+-]{1,255})!(\S.*\))$", opens=True)
    def editor_frame(self, found: Match, line: Line) -> bool:
        frame = Frame()
        set_module(frame, found[1])
        function, _, place = found[2][:-1].rpartition(" (")
        if not set_source(frame, place) and not place.startswith("Unknown Source"):
            function = found[2]
        set_function(frame, function.replace("[Unknown/Just-In-Time compiled code]", ""))
        return self._add(frame, line)

    @reads(COLUMNS, opens=True)
    def mac_frame(self, found: Match, line: Line) -> bool:
        return (self.first is not None or bool(found[4])) and self._add(column_frame(found), line)

    @reads(r"Program received signal (SIG[A-Z]+): ", opens=True)
    def signal(self, found: Match, line: Line) -> bool:
        if self.first:
            return False
        self.crash.signal = signals.signal_at(line, found[1])
        return True

    @reads(
        r"(?:\[\S{1,80}\] )?(?:(?:Received|Caught) signal \d+(?: [(A-Z<]|$)|\*\*\* Process received signal)", opens=True
    )
    def handler_banner(self, found: Match, line: Line) -> bool:
        """Chromium's, UCX's and Open MPI's."""
        if self.first or line.priority:
            return False
        self._read_handler_line(line)
        return True

    @reads(r"\[\S{1,80}\] (?:Signal|Failing at address): ")
    def handler_detail(self, found: Match, line: Line) -> bool:
        return self._read_handler_line(line)

    @reads(r"Backtrace for this error:", opens=True)
    def fortran_heading(self, found: Match, line: Line) -> bool:
        return not self.stack

    @reads(rf"#?(\d{{1,6}}) +0x({HEX})(?: in (\S+))?(?: at (\S+))?$", opens=True)
    def fortran_frame(self, found: Match, line: Line) -> bool:
        if self.first is None and found[3] != "???":
            return False
        frame = Frame(int(found[1]), int(found[2], 16))
        set_function(frame, found[3] or "")
        set_source(frame, found[4] or "")
        return self._add(frame, line)

    @reads(rf"#(\d{{1,6}}) 0x({HEX}) (?!in )(.+)", opens=True)
    def symbolized_frame(self, found: Match, line: Line) -> bool:
        return self._add(symbolizer_frame(int(found[1]), int(found[2], 16), found[3]), line)

    @reads(r"at (\S+:\d+)$")
    def fortran_place(self, found: Match, line: Line) -> bool:
        return bool(self.stack) and set_source(self.stack[-1], found[1])
