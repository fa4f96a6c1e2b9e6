"""The last words of a runtime, and what a shell or a build tool says of a child that died."""

import re

from crashtriage.model import Frame, Line
from crashtriage.reports import signals
from crashtriage.reports.frames import set_function, set_source
from crashtriage.reports.reader import HEX, Match, Reader, reads

# Each is a whole statement in its runtime's exact words, so that prose about a crash is not taken for one.
_LAST_WORDS = "|".join((
    r"terminate called (?:after|without|recursively)|pure virtual method called$",
    r"(?:libc\+\+abi(?:\.dylib)?: )?terminating (?:with|due to) uncaught",
    r"\S.{0,2000}: Assertion [`'\"].{0,2000} failed\.?$|Assertion failed: \S.{0,2000}(?:line \d+\.?|\d\))$",
    r"(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): [a-z]|double free or corruption \(",
    r"corrupted (?:size vs|double-linked|top size)|\*\*\* [\w ]{1,40} \*\*\*: |\*\*\* (?:Error in|glibc detected) ",
    r"\S{1,200} malloc: \*\*\* |FORTIFY: |Scudo ERROR: |(?:\S{1,200}\] )?JNI (?:DETECTED ERROR|ERROR \(app bug)",
    r"thread '[^']{0,200}' (?:\(\d+\) )?(?:panicked at|has overflowed its stack)|memory allocation of \d+ bytes failed",
    r"(?:\[?F\d{4,8} |\[.{0,40}FATAL|[\d: .-]{10,30}: F ).{0,200}\] Check failed",
    r"\S{1,400}: (?:error while loading shared libraries|symbol lookup error): |CANNOT LINK EXECUTABLE",
    r"\S{1,400}: \S{1,400}: version [`']\S{1,80}' not found \(required",
    r"virtual memory exhausted|\S{1,200}: out of memory allocating \d|FATAL ERROR: .{0,120}heap out of memory",
    r"Reason: +OOMKilled$|UNREACHABLE executed",
))  # fmt: skip
_SIGNAL = rf"(?P<words>{signals.DESCRIPTION})"
_OBITUARIES = (
    rf"(?:\S{{1,400}}:(?: line \d+:| \d+:)?|\[\d+\]\+?)? *(?P<pid>\d{{1,8}}) {_SIGNAL}(?:: \d+)?(?: +\S.*)?$",
    rf"(?:zsh: |\[\d+\]\+ +){_SIGNAL}\b",
    rf"(?=[A-Z])(?!Abort$){_SIGNAL}(?:: \d+| ?\(core dumped\))?$",
    rf"\S{{1,200}}: (?:fatal error: |internal compiler error: |error: unable to execute command: ){_SIGNAL}",
    rf"(?:g?make\S{{0,8}}: \*\*\* \[.{{0,400}}\]|Fatal Python error:|\S{{1,400}} \[BUG\]) {_SIGNAL}",
    rf"qemu: uncaught target signal \d+ \({_SIGNAL}\)",
    rf"collect2: fatal error: ld terminated with signal \d+ \[{_SIGNAL}",
    r"(?:.{0,600}\(signal: \d+,|fish: .{0,400} terminated by signal) (?P<name>SIG[A-Z]+)",
)


class MessageReader(Reader):
    format = "runtime"
    _has_ended = False

    @reads(_LAST_WORDS, opens=True)
    def last_words(self, found: Match, line: Line) -> bool:
        # A runtime often takes two lines, but the same words again are another death.
        is_next_line = (line.number or 0) - (self.crash.source.last_line or 0) <= 1
        is_repeat = any(said.text[:12] == line.text[:12] for said in self.crash.statements)
        if self.first and (self._has_ended or not is_next_line or is_repeat):
            return False
        # In logcat, a Rust panic or a failed check that is not logged as fatal may have been survived.
        self.is_crash = line.priority in (None, "F") or "terminat" in line.text
        self.is_last_words = True
        self.crash.process.pid = line.pid
        self.state(line, is_message=True)
        return True

    @reads(r"what\(\): +(.*)")
    def what(self, found: Match, line: Line) -> None:
        self._add_detail(line, found[1])

    def _add_detail(self, line: Line, detail: str) -> None:
        self.state(line)
        if self.crash.message and "\n" not in self.crash.message:
            self.crash.message += f"\n{detail}"

    @reads(rf"(\d{{1,4}}): +(?:0x({HEX}) (?:- )?)?(\S.*)")
    def frame(self, found: Match, line: Line) -> bool:
        """A frame of Rust's or Node's backtrace."""
        frame = Frame(int(found[1]), int(found[2], 16) if found[2] else None)
        if self.restarts(frame) or not re.search("panicked|FATAL ERROR|allocation of", self.crash.message or ""):
            return False
        set_function(frame, found[3].partition(" [")[0])
        self.add_frame(frame, line)
        return True

    @reads(r"at (\S+:\d+)$")
    def place(self, found: Match, line: Line) -> bool:
        return bool(self.stack) and set_source(self.stack[-1], found[1])

    @reads(r"(?i).{0,1000}?(?:fault|illegal|bus e|abort|iot i|floating|trace|bad sys|killed|SIG)", opens=True)
    def obituary(self, found: Match, line: Line) -> bool:
        if not self._has_ended and not line.priority:
            for pattern in _OBITUARIES:
                if obituary := re.match(pattern, line.text):
                    return self._read_obituary(obituary.groupdict(), line)
        return self.panic_message(found, line)

    @reads(r"")
    def panic_message(self, found: Match, line: Line) -> bool:
        """Newer Rust ends its first line with a colon, and gives the message on the next."""
        message = self.crash.message or ""
        is_next = (
            "panicked at" in message and message.endswith(":") and line.number == (self.crash.source.last_line or 0) + 1
        )
        if is_next:
            self._add_detail(line, line.text)
        return is_next

    def _read_obituary(self, said: dict[str, str | None], line: Line) -> bool:
        name = said.get("name") or signals.DESCRIPTIONS.get((said.get("words") or "").lower())
        if name not in signals.FATAL or (self.first and name not in ("SIGABRT", "SIGTRAP", "SIGILL")):
            return False
        self.crash.signal = signals.signal_at(line, name)
        if pid := said.get("pid"):
            self.crash.process.pid = int(pid)
        if name == "SIGKILL" or "ompiler error" in line.text:
            self.state(line)
        self.is_crash = self._has_ended = True
        return True
