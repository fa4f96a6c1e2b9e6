"""The failure signal handler of glog and Abseil."""

import re

from crashtriage.model import Frame, Line
from crashtriage.reports import signals
from crashtriage.reports.frames import set_function, set_module
from crashtriage.reports.reader import HEX, Match, Reader, reads


class GlogReader(Reader):
    format = "runtime"
    callers_are_return_addresses = True

    def finish(self) -> None:
        crash = self.crash
        self.is_crash = crash.signal.name in signals.FATAL or (crash.signal.name is None and bool(crash.frames))
        # The stack starts in the handler; the frame before the one at the pc is the signal's return.
        for frame, interrupted in zip(crash.frames[:6], crash.frames[1:], strict=False):
            frame.is_trampoline = crash.pc is not None and interrupted.pc == crash.pc != frame.pc

    @reads(r"\*\*\* (?:Aborted at \d|Check failure stack trace)", opens=True)
    def banner(self, found: Match, line: Line) -> bool:
        return self.first is None

    @reads(rf"\*\*\* (SIG[A-Z]+)(?: \(@(?:0x)?({HEX})\))? received (.*)", opens=True)
    def signal(self, found: Match, line: Line) -> bool:
        if self.crash.signal.name or self.crash.frames:
            return False
        pid = re.search(r"by PID (\d{1,8})", found[3])
        sender = re.search(r"from PID (\d{1,12})", found[3])
        address = int(found[2], 16) if found[2] else None
        # glog prints the same field twice, as an address and as a pid. It is a pid when the process signals itself.
        is_self_sent = pid and sender and pid[1] == sender[1]
        self.crash.signal = signals.signal_at(line, found[1], None, None if is_self_sent else address)
        self.crash.process.pid = int(pid[1]) if pid else None
        return True

    @reads(rf"PC: @ +0x({HEX})", opens=True)
    def pc(self, found: Match, line: Line) -> bool:
        if self.crash.frames:
            return False
        # Where glog cannot read the context, it prints a pc of 0.
        if int(found[1], 16):
            self.crash.registers["pc"] = int(found[1], 16)
        return True

    @reads(rf"@ +(?:0x({HEX})|\(nil\))(?: +(?:\d+|\(unknown\))(?= +\S))? *(.*)", opens=True)
    def frame(self, found: Match, line: Line) -> bool:
        if self.first is None and not found[2]:
            return False
        frame = Frame(len(self.stack) + self.crash.frames_omitted, int(found[1] or "0", 16))
        if place := re.fullmatch(rf"\((\S+)\+0x({HEX})\)", found[2]):
            set_module(frame, place[1])
            frame.offset = int(place[2], 16)
        else:
            set_function(frame, found[2])
        self.add_frame(frame, line)
        return True
