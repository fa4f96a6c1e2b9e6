"""systemd-coredump's entries in the journal, and `coredumpctl info`."""

import re

from crashtriage.model import Frame, Line
from crashtriage.reports import signals
from crashtriage.reports.architecture import architecture_named
from crashtriage.reports.frames import set_function, without_module_offset
from crashtriage.reports.reader import HEX, Match, Reader, reads


class CoredumpReader(Reader):
    format = "runtime"
    callers_are_return_addresses = True

    def begin(self, log: list[Line]) -> None:
        super().begin(log)
        for line in log[-8:]:
            if found := re.match(r"PID: (\d{1,8}) \((.*)\)$", line.text):
                self.crash.process.pid, self.crash.process.name = int(found[1]), found[2]

    @reads(
        r".{0,160}?Process (\d{1,8}) \((.{1,32}?)\) of user \d+ (?:dumped core|terminated abn.{0,30}/(\w+))", opens=True
    )
    def process(self, found: Match, line: Line) -> bool:
        if self.crash.frames or self.crash.process.pid not in (None, int(found[1])):
            return False
        self.crash.process.pid, self.crash.process.name = int(found[1]), found[2]
        if found[3]:
            self.crash.signal = signals.signal_at(line, f"SIG{found[3]}")
        self.is_crash = True
        return True

    @reads(r"Signal: \d+ \(([A-Z]{3,6})\)$", opens=True)
    def signal(self, found: Match, line: Line) -> bool:
        if self.first:
            return False
        self.crash.signal = signals.signal_at(line, f"SIG{found[1]}")
        self.is_crash = True
        return True

    @reads(r"Stack trace of thread (\d{1,8}):", opens=True)
    def thread(self, found: Match, line: Line) -> None:
        """The thread that crashed comes first."""
        self.is_crash = True
        if self.crash.frames:
            self.start_stack(None)

    @reads(rf"#?(\d{{1,6}}) +0x({HEX}) (?!in )(.*\))$", opens=True)
    def frame(self, found: Match, line: Line) -> bool:
        frame = Frame(int(found[1]), int(found[2], 16))
        function = without_module_offset(frame, found[3])
        if (self.first is None and (" + 0x" not in found[3] or frame.offset is None)) or self.restarts(frame):
            return False
        if frame.offset is None:
            function = without_module_offset(frame, found[3][:-1] + "+0x0)")
            frame.offset = None
        set_function(frame, function)
        self.add_frame(frame, line)
        self.is_crash = True
        return True

    @reads(r"ELF object binary architecture: (?:AMD |ARM |Intel )?(\S+)")
    def architecture(self, found: Match, line: Line) -> None:
        self.crash.arch = architecture_named(found[1])

    @reads(r"Module \S+ (?:with|from|without) ")
    def module(self, found: Match, line: Line) -> None:
        """Keeps the report open through its list of modules."""
