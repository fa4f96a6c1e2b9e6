"""What Go's runtime prints when a signal kills it, mostly in C code under cgo. It has no native stack."""

import re

from crashtriage.model import Line
from crashtriage.reports import signals
from crashtriage.reports.architecture import architecture_named
from crashtriage.reports.reader import HEX, Match, Reader, reads

_SIGNAL = r"(SIG[A-Z]{3,4}): [a-z][a-z -]{3,30}$"


class GoReader(Reader):
    format = "runtime"
    _code: int | None = None
    _address: int | None = None

    def begin(self, log: list[Line]) -> None:
        # Only SIGILL's own line has a marker, so the other signals begin at the line below theirs.
        super().begin(log)
        for line in log[-3:] if not self.crash.signal.name else ():
            if found := re.match(_SIGNAL, line.text):
                self.crash.signal = signals.signal_at(line, found[1])
                self.crash.source.first_line = line.number

    def finish(self) -> None:
        signal = self.crash.signal
        self.is_crash = signal.name in signals.FATAL
        signal.code = None if self._code is None else signals.code_name(signal.name, self._code)
        signal.fault_address = None if signal.was_sent else self._address

    @property
    def is_complete(self) -> bool:
        return len(self.crash.registers) > 1

    @reads(_SIGNAL, opens=True)
    def signal(self, found: Match, line: Line) -> bool:
        if self.first:
            return False
        self.crash.signal = signals.signal_at(line, found[1])
        return True

    @reads(rf"PC=0x({HEX}) m=\d+(?: sigcode=(\d{{1,20}}))?(?: addr=0x({HEX}))?$", opens=True)
    def place(self, found: Match, line: Line) -> bool:
        if self.crash.registers:
            return False
        self.crash.registers["pc"] = int(found[1], 16)
        if found[2]:
            # A sender's code is negative, and is printed unsigned.
            self._code = (int(found[2]) + (1 << 31)) % (1 << 32) - (1 << 31)
        self._address = int(found[3], 16) if found[3] else None
        return True

    @reads(rf"\[signal (SIG[A-Z]+): [a-z -]+ code=0x({HEX}) addr=0x({HEX}) pc=0x({HEX})\]", opens=True)
    def signal_under_panic(self, found: Match, line: Line) -> bool:
        if self.first:
            return False
        self.crash.signal = signals.signal_at(line, found[1])
        self._code, self._address, self.crash.registers["pc"] = (int(number, 16) for number in found.groups()[1:])
        return True

    @reads(r"instruction bytes: ((?:0x[0-9a-f]{1,2} ?){1,16})")
    def code(self, found: Match, line: Line) -> None:
        self.set_code(found[1], line)

    @reads(r"\S{1,400}\.(?:go|s):\d{1,7}(?: \+0x|$)")
    def goroutine_place(self, found: Match, line: Line) -> None:
        """Taken so that the report lasts until its registers. A paste seldom has those, but may name an .s file."""
        if named := re.search(r"_(amd64|arm64|arm|riscv64)\.s:", found[0]):
            self.crash.arch = architecture_named(named[1])

    @reads(rf"([re][a-z]{{2}}|r\d\d?|lr|sp|pc) +0x({HEX})$")
    def register(self, found: Match, line: Line) -> None:
        self.crash.registers[found[1]] = int(found[2], 16)
        # Go calls AArch64's registers r0 to r29, where the rest of the world says x.
        if found[1] == "r29" and self.crash.arch in (None, "arm64"):
            self.crash.arch = "arm64"
            self.crash.registers = {re.sub("^r", "x", name): value for name, value in self.crash.registers.items()}
