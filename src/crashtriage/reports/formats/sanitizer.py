"""Reports of ASan, HWASan, MSan, TSan, UBSan, LSan and libFuzzer."""

import re

from crashtriage.model import Access, Line, Source
from crashtriage.reports import signals
from crashtriage.reports.frames import symbolizer_frame
from crashtriage.reports.reader import HEX, Match, Reader, reads

# log_exe_name puts the program before the pid, and some versions put a second number after it.
_PID = r"(?:==(?:[\w.-]{1,64}==)?(?P<pid>\d{1,8})(?::\d{1,8})?== ?)?"
_TOOL = r"(?:\w{1,24}Sanitizer|libFuzzer)"
# The sanitizer's own troubles and advice, which are no finding.
_NO_FINDING = re.compile(r"does not work under ptrace|has encountered a fatal error|is ignoring|doesn't fully support")
_ROLES = {
    "freed by": "freed", "previously allocated by": "allocated", "allocated by": "allocated",
    "allocated here": "allocated", "Location is": "allocated", "Uninitialized value was stored": "stored",
    "Uninitialized value was created": "origin", "Member fields were": "origin", "Memory was marked": "origin",
    "Previous ": "previous-access", "Mutex ": "mutex", "Thread ": "thread-created", "Address ": "stack-frame",
    "Indirect leak": "indirect-leak", "As if synchronized": "sleep",
}  # fmt: skip


class SanitizerReader(Reader):
    format = "sanitizer"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._has_header = False
        self._has_ended = False

    def finish(self) -> None:
        self.is_crash = self.is_crash or bool(self.crash.frames or self.crash.stacks)
        self.is_finding = bool(self.crash.statements)

    @reads(rf"#?(\d{{1,6}}) +0x({HEX})(?: +in\b|(?= +\()|$) *(.*)", opens=True)
    def frame(self, found: Match, line: Line) -> bool:
        text = found[3]
        is_gdb = re.search(r"\) (?:at|from) \S| \((?:\w+(?:@entry)?=|\)$)|^\?\?\?|^<signal", text) is not None
        frame = symbolizer_frame(int(found[1]), int(found[2], 16), text)
        if is_gdb and frame.offset is None and ("(lambda at" not in text):
            return False
        if self.first is None and (" in " not in line.text[:32] or not (frame.file or frame.module)):
            return False
        if self.restarts(frame):
            # Two processes that report at once mix their stacks; the later copy of a stack is the whole one.
            if self._has_ended or not self._has_header:
                return False
            if self.stack[0].pc == frame.pc:
                self.stack.clear()
            else:
                self.start_stack(None)
        elif self._has_ended:
            return False
        self.add_frame(frame, line)
        return True

    @reads(r"(?:#|(?=.*\+0x\w+\)))(\d{1,6}) (?!0x| )(.+)")
    def frame_without_pc(self, found: Match, line: Line) -> bool:
        frame = symbolizer_frame(int(found[1]), None, found[2].replace(" <null> (", " (", 1))
        return not self._has_ended and self.extend_stack(frame, line)

    @reads(rf"{_PID}(?:ERROR|WARNING|FATAL): ?(?P<said>{_TOOL}:? (?P<kind>.*))", opens=True)
    def header(self, found: Match, line: Line) -> bool:
        if self._has_header or self.crash.frames or _NO_FINDING.search(line.text):
            return False
        crash, kind = self.crash, found["kind"]
        pid = found["pid"] or next(iter(re.findall(r"\(pid=(\d{1,8})\)", kind)), None)
        crash.process.pid = int(pid) if pid else line.pid
        if kind.startswith("detected memory leaks"):
            return True
        # With allocator_may_return_null=1 the program gets null, and goes on.
        self.is_crash = not ("WARNING" in line.text[:24] and kind.startswith("failed to allocate"))
        self._has_header = True
        self.state(line, found["said"], is_message=True)
        fatal = re.match(r"(SEGV|BUS|FPE|ILL|ABRT|TRAP) on ", kind)
        address = re.search(rf"(?:on (?:unknown )?address|-free on|\) on|-ed:|owned:) 0x({HEX})", kind)
        crash.signal = signals.signal_at(line, fatal and f"SIG{fatal[1]}", None, address and int(address[1], 16))
        if fatal or kind.startswith("stack-overflow"):
            crash.registers = {name: int(value, 16) for name, value in re.findall(rf"\b(pc|sp) 0x({HEX})", kind)}
        return True

    @reads(rf"{_PID}(?P<said>{_TOOL}:? CHECK failed: .*)", opens=True)
    def own_check(self, found: Match, line: Line) -> bool:
        return self._open_with(line, found["said"], int(found["pid"]) if found["pid"] else line.pid)

    @reads(r"(\S.{0,400}?(?::\d+|<unknown>|\+0x[0-9a-f]+\))): runtime error: (.+)", opens=True)
    def undefined_behavior(self, found: Match, line: Line) -> bool:
        return self._open_with(line, line.text, line.pid)

    def _open_with(self, line: Line, message: str, pid: int | None) -> bool:
        """Begins a report whose one line of message stands in for a header."""
        if self.first:
            return False
        self._has_header = self.is_crash = True
        self.crash.process.pid = pid
        self.state(line, message, is_message=True)
        return True

    @reads(r"(Direct|Indirect) leak of \d+ byte", opens=True)
    def leak(self, found: Match, line: Line) -> bool:
        if found[1] == "Indirect" and self._has_header:
            self.start_stack("indirect-leak")
            return True
        if self._has_header:
            return False
        self._has_header = self.is_crash = True
        self.state(line, is_message=True)
        return True

    @reads(rf"(?i:(?:atomic )?(read|write)) of size (\d{{1,12}}) at 0x({HEX})", opens=True)
    def access(self, found: Match, line: Line) -> bool:
        if self.crash.frames:
            return False
        self.crash.access = Access("read" if found[1].lower() == "read" else "write", int(found[2]))
        if self.crash.signal.fault_address is None:
            self.crash.signal.fault_address, self.crash.signal.report_line = int(found[3], 16), line.number
        self.state(line)
        return True

    @reads(rf"{_PID}The signal is caused by a (?P<kind>READ|WRITE)")
    def direction(self, found: Match, line: Line) -> None:
        self.crash.access = Access("read" if found["kind"] == "READ" else "write")

    @reads(rf"{_PID}(?P<hint>(?:Hint|HINT): .*)")
    def hint(self, found: Match, line: Line) -> None:
        self.state(line, found["hint"])
        if "high value address" in line.text:
            # The CPU reports no address for a non-canonical one, and older runtimes print 0 in its place.
            self.crash.signal.fault_address = None

    @reads(r"Uninitialized bytes in ", opens=True)
    def intercepted(self, found: Match, line: Line) -> bool:
        if self.first is None:
            self.state(line)
        return self.first is None

    @reads(r"(Uninitialized value was created)", opens=True)
    def origin(self, found: Match, line: Line) -> bool:
        return self.heading(found, line)

    @reads("(" + "|".join(_ROLES) + r").*(?::$|frame|created by|stored to|allocation|destroyed|uninitialized)")
    def heading(self, found: Match, line: Line) -> bool:
        if self._has_ended or "(Thread 0x" in line.text or "(LWP" in line.text:
            return False
        self.state(line)
        if found[1] != "Mutex " or self.crash.frames:
            self.start_stack(_ROLES[found[1]])
        return True

    @reads(r"Cause: |0x\w+ is located |\[0x\w+,0x\w+\) is an? |\[\d+, \d+\) '.{0,400}<==|Cycle in lock|Location is ")
    def explanation(self, found: Match, line: Line) -> None:
        self.state(line)

    @reads(rf"(?:\w{{1,3}}(?:\[\d+\])? = 0x{HEX}(?: +|$)){{1,8}}$")
    def registers(self, found: Match, line: Line) -> None:
        for name, value in re.findall(r"(\S{1,8}) = 0x(\w+)", line.text):
            self.crash.registers[re.sub(r"[\[\]]", "", name)] = int(value, 16)

    @reads(rf"SUMMARY: ({_TOOL}: .*)", opens=True)
    def summary(self, found: Match, line: Line) -> bool:
        if not self._has_ended:
            self.state(line, found[1], is_message=bool(self.first))
            self.is_crash |= not self._has_header and "leaked in" not in line.text
        self._has_ended = True
        return True

    @reads(
        r"==\S{1,90}== ?(?:ABORTING|Register values)|Exiting$|Shadow byte|(?:=>)?0x[0-9a-f]+:(?:[ \[\]][0-9a-f]{2}){8}"
    )
    def trailer(self, found: Match, line: Line) -> None:
        """Taken so that it stays out of the next report's log."""
