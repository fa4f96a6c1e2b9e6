"""What Linux logs of a user process's death: faults, traps and the OOM killer."""

import re

from crashtriage.model import Access, Code, Frame, Line
from crashtriage.reports import signals
from crashtriage.reports.frames import set_module
from crashtriage.reports.reader import HEX, Match, Reader, reads

_PROCESS = r"(?:.{0,120}?[\]:] )??(?:traps: )?(?P<name>[^\[\]:]{1,32}(?::\w{1,12})?)\[(?P<tid>\d{1,8})\]:? "
_TRAPS = {
    "invalid opcode": "SIGILL", "divide error": "SIGFPE", "int3": "SIGTRAP", "general protection": "SIGSEGV",
    "stack segment": "SIGBUS", "alignment check": "SIGBUS",
}  # fmt: skip
# Bits of x86's page-fault error code.
_WRITE = 2
_INSTRUCTION_FETCH = 16


class KernelReader(Reader):
    format = "kernel"

    @property
    def is_complete(self) -> bool:
        return bool(self.crash.code or self.crash.process.pid)

    @reads(rf"{_PROCESS}segfault at (?P<at>{HEX})(?: r?ip|$)", opens=True)
    def segfault(self, found: Match, line: Line) -> bool:
        if not self._begin(found, line, "SIGSEGV", int(found["at"], 16)):
            return False
        if error := re.search(r" error ([0-9a-f]{1,4})\b", line.text):
            bits = int(error[1], 16)
            self.crash.access = Access("execute" if bits & _INSTRUCTION_FETCH else "write" if bits & _WRITE else "read")
        return True

    @reads(rf"{_PROCESS}(?:trap )?(?P<trap>{'|'.join(_TRAPS)})(?: fault)? r?ip", opens=True)
    def trap(self, found: Match, line: Line) -> bool:
        return self._begin(found, line, _TRAPS[found["trap"]], None)

    @reads(rf"{_PROCESS}unhandled [\w ]{{1,40}}(?:\((?P<number>\d\d?)\) at 0x(?P<at>{HEX})|: )", opens=True)
    def arm_fault(self, found: Match, line: Line) -> bool:
        name = signals.NAMES.get(int(found["number"])) if found["number"] else None
        return self._begin(found, line, name, int(found["at"], 16) if found["at"] else None)

    @reads(rf"{_PROCESS}undefined instruction: pc=", opens=True)
    def arm_undefined(self, found: Match, line: Line) -> bool:
        return self._begin(found, line, "SIGILL", None)

    def _begin(self, found: Match, line: Line, signal: str | None, address: int | None) -> bool:
        if self.first:
            return False
        crash = self.crash
        self.is_crash = True
        # The kernel names the thread, which is the process only in the main thread.
        crash.process.name = crash.process.thread = found["name"].strip()
        crash.process.tid = int(found["tid"])
        crash.signal = signals.signal_at(line, signal, None, address)
        self.state(line, line.text[found.end("tid") + 1 :].lstrip(": "))
        for name, value in re.findall(rf"\br?(ip|sp|pc)[ :=]({HEX})\b", line.text):
            crash.registers["sp" if name == "sp" else "pc"] = int(value, 16)
        if re.search(r"\br?ip[ :]", line.text):
            crash.arch = "x86_64" if crash.registers.get("sp", 0) >> 32 else None
        if place := re.search(rf" in ([^\[]{{1,255}})\[(?:({HEX}),)?({HEX})\+{HEX}\]", line.text):
            frame = Frame(0, crash.pc)
            set_module(frame, place[1])
            if place[2]:
                frame.offset, frame.offset_base = int(place[2], 16), "file"
            elif crash.pc is not None and crash.pc >= int(place[3], 16):
                frame.offset, frame.offset_base = crash.pc - int(place[3], 16), "mapping"
            self.add_frame(frame, line)
        return True

    @reads(r"Code: ((?:[0-9a-f]{2,8} ){0,64})[<(]([0-9a-f]{2,8})[>)]((?: [0-9a-f]{2,8}){0,64})")
    def code(self, found: Match, line: Line) -> None:
        before, at, after = (
            [bytes.fromhex(unit)[::-1] for unit in part.split() if not len(unit) % 2] for part in found.groups()
        )
        self.crash.code = Code(b"".join(before + at + after), len(b"".join(before)), line.number)

    @reads(r"(?:.{0,120}?[\]:] )??([^\[\]:]{1,32}) invoked oom-killer:", opens=True)
    def oom_begins(self, found: Match, line: Line) -> bool:
        if self.first:
            return False
        self.is_crash = True
        self.state(line)
        return True

    @reads(r".{0,160}?oom-kill:constraint=", opens=True)
    def oom_details(self, found: Match, line: Line) -> bool:
        if self.crash.process.pid or self.crash.process.tid:
            return False
        self.is_crash = True
        self.state(line)
        return True

    @reads(
        r"(.{0,160}?)Kill(?:ed)? process (\d{1,8})(?:, UID \d+,)? \((.{1,32}?)\)(?: score|,? total-vm|$)", opens=True
    )
    def oom_kill(self, found: Match, line: Line) -> bool:
        process = self.crash.process
        # An old kernel first names whom it would kill, and then whom it did: that process, or a child of it.
        if process.tid or (self.crash.message and "Killed process" in self.crash.message):
            return False
        process.pid, process.name = int(found[2]), found[3]
        self.is_crash = True
        self.crash.message = None
        self.state(line, is_message=True)
        return True

    @reads(r"\[ *\d+\] +\d+ +\d+ +\d+ |memory: usage|Node \d|Mem-Info")
    def oom_tables(self, found: Match, line: Line) -> None:
        """Keeps the report open through the kernel's list of tasks, which can have thousands of rows."""
