"""The Java VM's hs_err file, and the summary of it that goes to the console."""

import re

from crashtriage.model import Code, Frame, Line, Source
from crashtriage.reports import signals
from crashtriage.reports.architecture import architecture_named
from crashtriage.reports.frames import set_function, set_module
from crashtriage.reports.reader import HEX, Match, Reader, reads

# Markdown takes the summary's leading `#` for a heading, and eats it.
_HASH = r"(?:# *)?"


class HotspotReader(Reader):
    format = "hotspot"
    callers_are_return_addresses = True

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._section = "summary"
        self._code_start = 0
        self._code = b""

    @reads(rf"{_HASH}(?:A fatal error has been detected|There is insufficient memory for) ", opens=True)
    def banner(self, found: Match, line: Line) -> bool:
        if self.first:
            return False
        self.is_crash = True
        if "insufficient" in line.text:
            self.state(line, line.text.lstrip("# "), is_message=True)
        return True

    @reads(rf"{_HASH}(\w+) \(0x\w+\) at pc=0x({HEX}), pid=(\d{{1,8}})(?:, tid=(\d{{1,8}})$)?", opens=True)
    def signal(self, found: Match, line: Line) -> bool:
        if self.crash.process.pid:
            return False
        self.is_crash = True
        self.crash.signal = signals.signal_at(line, found[1] if found[1].startswith("SIG") else None)
        if not self.crash.signal.name:
            self.state(line, found[1], is_message=True)
        self.crash.registers["pc"] = int(found[2], 16)
        self.crash.process.pid, self.crash.process.tid = int(found[3]), int(found[4]) if found[4] else None
        return True

    @reads(
        rf"{_HASH}((?:Internal Error|Out of Memory Error|Native memory allocation|fatal error:|assert\(|guarantee\().*)"
    )
    def vm_error(self, found: Match, line: Line) -> None:
        self.state(line, found[1], is_message=True)

    @reads(rf"{_HASH}(?:Java VM|vm_info): .*\b(?:linux|bsd|windows)-(\w+)")
    def platform(self, found: Match, line: Line) -> None:
        self.crash.arch = architecture_named(found[1])

    @reads(rf"{_HASH}Problematic frame:", opens=True)
    def problematic_frame(self, found: Match, line: Line) -> bool:
        self.is_crash = True
        return not self.crash.frames

    @reads(r"(Native|Java) frames:")
    def stack_heading(self, found: Match, line: Line) -> None:
        self._section = found[1] if self._section in ("summary", "Native") else "other"
        if self._section == "Native":
            self.stack = []

    @reads(rf"{_HASH}([CVvjJA]) +(?:\[(\S+)\+0x({HEX})\]|0x({HEX})|(?=[~\d]|[\w$/]+\.\S+\()) *(.*)")
    def frame(self, found: Match, line: Line) -> None:
        frame = Frame(len(self.stack), int(found[4], 16) if found[4] else None)
        if found[2]:
            set_module(frame, found[2])
            frame.pc = frame.offset = int(found[3], 16)
        name = found[5]
        if found[1] in "jJA":
            name = re.sub(r"^(?:\d+%? +)?(?:[cC][12] |jvmci )?", "", name).partition("(")[0]
            self.crash.java_frames.append(name)
        set_function(frame, name.partition("  (")[0])
        if self._section == "Native" or (self._section == "summary" and not self.stack):
            self.add_frame(frame, line)
            self.crash.frames = self.stack

    @reads(r'Current thread .{0,80}"([^"]*)"')
    def thread(self, found: Match, line: Line) -> None:
        self.crash.process.thread = found[1]

    @reads(rf"siginfo: ?si_signo.{{0,80}}si_code[:=] ?-?\d+ \((\w+)\)(?:, si_addr[:=] ?0x({HEX}))?")
    def siginfo(self, found: Match, line: Line) -> None:
        self.crash.signal = signals.signal_at(
            line, self.crash.signal.name, found[1], int(found[2], 16) if found[2] else None
        )

    @reads(rf"(?:\w{{2,6}} ?=0x{HEX}(?:, *|$)){{1,8}}$")
    def registers(self, found: Match, line: Line) -> None:
        for name, value in re.findall(r"(\w{2,6}) ?=0x(\w+)", line.text):
            name = re.sub(r"^r(?=\d)", "x", name.lower()) if self.crash.arch == "arm64" else name.lower()
            self.crash.registers.setdefault(name, int(value, 16))

    @reads(r"Instructions: \(pc=")
    def code_heading(self, found: Match, line: Line) -> None:
        self._section = "code"

    @reads(rf"(?:=>)?0x({HEX}): +((?:(?:[0-9a-f]{{8}}|[0-9a-f]{{2}})(?: +|$)){{1,16}})$")
    def code_row(self, found: Match, line: Line) -> None:
        if self._section == "code" and self.crash.pc is not None and len(self._code) < 1024:
            self._code_start = self._code_start or int(found[1], 16)
            self._code += b"".join(bytes.fromhex(unit)[::-1] for unit in found[2].split())
            if 0 <= (index := self.crash.pc - self._code_start) < len(self._code):
                self.crash.code = Code(
                    self._code, index, self.crash.code.report_line if self.crash.code else line.number
                )

    @reads(r"#|-{15} +[A-Z] [A-Z] ")
    def filler(self, found: Match, line: Line) -> bool:
        """Keeps the report open through its long sections; a numbered frame is another format's."""
        return not re.match(r"# ?\d", line.text)
