"""Android tombstones from 2.3 on, in files and in logcat, and as Play Console, Crashlytics, xCrash, Bugly and Unity
reprint them."""

import re

from crashtriage import limits
from crashtriage.model import Access, Code, Frame, Line, Source
from crashtriage.reports import signals
from crashtriage.reports.architecture import architecture_named
from crashtriage.reports.formats.android_dumps import TombstoneDumps
from crashtriage.reports.formats.android_frames import is_module, tombstone_frame
from crashtriage.reports.frames import COLUMNS, column_frame, set_function
from crashtriage.reports.prefixes import starts_report_line
from crashtriage.reports.reader import HEX, Match, reads

_REGISTER = r"(?:[xrdvsat]\d\d?|[erx][a-z]{1,2}|10|sl|fp|ip|sp|lr|pc|gp|tp|cpsr|pst|pstate|scr|vg|flags|fpsr|fpcr)"
_DUMPER_TAGS = ("DEBUG", "AEE", "AED", "CRASH", "XCRASH")
_CORE_REGISTER = re.compile(r"(?![dv]\d)\w+")


class AndroidReader(TombstoneDumps):
    format = "android"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._seen: set[str] = set()
        self._message_line: Line | None = None
        self._expected_frames = 0
        # A dump of a process that lives on: an ANR trace, or `debuggerd -b`.
        self._is_live_dump = False

    @property
    def is_complete(self) -> bool:
        return bool(self.crash.frames) and len(self.crash.frames) + self.crash.frames_omitted >= self._expected_frames

    def read(self, line: Line) -> bool:
        if self.section == "log" and line.priority and line.time:
            self.read_log_tail(line)
            return True
        if self._message_line and self._continues_message(line):
            return True
        return super().read(line)

    def finish(self) -> None:
        crash, first = self.crash, self.first
        # Programs log their own stacks to debug, at a low priority and under their own tag.
        is_chatter = (
            first is not None
            and first.priority in ("V", "D", "I", "W")
            and not any(tag in (first.tag or "").upper() for tag in _DUMPER_TAGS)
        )
        shows_death = crash.signal.name or crash.message or (crash.frames and not is_chatter)
        self.is_crash = bool(shows_death) and not self._is_live_dump
        if self._is_live_dump:
            self.start_stack(None)
            self.stack += crash.frames
            crash.frames = []
        if crash.message and "Sanitizer" in crash.message:
            self._read_sanitizer_message()

    def _is_new(self, field: str) -> bool:
        """A field that comes again, or after the stack, begins the next report."""
        if field in self._seen or self.crash.frames or self.section != "head":
            return False
        self._seen.add(field)
        return True

    @reads(
        r"(?:#(?=\d+ +pc )|#?(?=\d\d))(\d{1,6}) +(?:pc|lr|(?=0x\w+ +/))(?: *(?:0x)?(" + HEX + r")\b)?(?: +(.*))?$",
        opens=True,
    )
    def frame(self, found: Match, line: Line) -> bool:
        if self.section == "threads" and not self.keeps_all_stacks:
            return True
        if not found[2] and not is_module(found[3] or ""):
            self.unreadable_frame(line)
            return self.first is not None
        return self._add(tombstone_frame(int(found[1]), int(found[2], 16) if found[2] else None, found[3] or ""), line)

    def _add(self, frame: Frame, line: Line) -> bool:
        # Play Console numbers every frame #00.
        all_zero = frame.number == 0 and bool(self.stack) and self.stack[-1].number == 0
        if self.section not in ("head", "heap") or (self.restarts(frame) and not all_zero):
            if not self._is_live_dump and self.section != "threads":
                return False
            if self.restarts(frame):
                self.start_stack(None)
        self.add_frame(frame, line)
        return True

    @reads(rf"(?:{_REGISTER} {{1,4}}[0-9a-f]{{8,32}}(?: +|$)){{1,40}}$")
    def registers(self, found: Match, line: Line) -> None:
        if self.section == "head" and not self.crash.frames:
            words = line.text.split()
            for name, value in zip(words[::2], words[1::2], strict=True):
                if _CORE_REGISTER.match(name):
                    self.crash.registers["r10" if name == "10" else name] = int(value, 16)

    @reads(r"\*\*\* \*\*\* \*\*\*|Tombstone maker:|#\+{4,}Record By Bugly", opens=True)
    def banner(self, found: Match, line: Line) -> bool:
        # Unity and Play Console print the signal before the banner, and a wrap can make two banners of one.
        return self._seen <= {"signal"} and not self.crash.frames and not self._is_live_dump

    @reads(r"Fatal signal (\d{1,2})(?: \((\w+)\))?(.*)", opens=True)
    def fatal_signal(self, found: Match, line: Line) -> bool:
        if self.first or not self._set_signal(found, line):
            return False
        self._seen |= {"signal", "pid", "fingerprint"}
        self.is_last_words = True
        process = self.crash.process
        if thread := re.search(r"(?:tid|thread) (\d{1,8})(?: \((.{0,40}?)\)(?:,|$| ))?", found[3]):
            process.tid, process.thread = int(thread[1]), thread[2]
        owner = re.search(r"pid (\d{1,8})(?: \((.{0,40})\))?", found[3])
        process.pid, process.name = (int(owner[1]), owner[2]) if owner else (line.pid, None)
        return True

    @reads(r"signal (\d{1,2}) \((SIG\w+|\?)\)(.*)", opens=True)
    def signal(self, found: Match, line: Line) -> bool:
        # Valgrind and others quote a signal in the same words, but with a sentence before or after it.
        if not re.match(r"$|,| code| fault", found[3]) or not self._is_new("signal"):
            return False
        self._is_live_dump |= not self._set_signal(found, line)
        return True

    def _set_signal(self, found: Match, line: Line) -> bool:
        name = found[2] if (found[2] or "").startswith("SIG") else signals.NAMES.get(int(found[1]))
        if name not in signals.NAMES.values():
            return False
        rest = found[3]
        code = re.search(r"code[ =](-?\d{1,4})(?: \(([A-Z]+_\w+))?", rest)
        address = re.search(rf"(?:fault addr|\bat) (?:0x)?({HEX})(?![\w.\u2026])", rest)
        code_name = code and (code[2] or signals.code_name(name, int(code[1])))
        self.crash.signal = signals.signal_at(line, name, code_name, int(address[1], 16) if address else None)
        if (word := re.search(r"\*pc=0x([0-9a-f]{1,8})\)", rest)) and int(word[1], 16):
            self.crash.code = Code(int(word[1], 16).to_bytes(4, "little"), 0, line.number)
        if direction := re.search(r"\((read|write)\)", rest):
            self.crash.access = Access("read" if direction[1] == "read" else "write")
        return True

    @reads(r"pid: (\d{1,8}),(?: ppid: \d+,)? tid: (\d{1,8})(.*)", opens=True)
    def process(self, found: Match, line: Line) -> bool:
        if self.section == "threads":
            return True
        if not self._is_new("pid"):
            return False
        thread, _, name = found[3].partition(">>>")
        process = self.crash.process
        process.pid, process.tid = int(found[1]) or None, int(found[2]) or None
        process.thread = thread.removeprefix(", name:").strip() or None
        process.name = name.partition("<<<")[0].strip() or process.name
        return True

    @reads(r"Build fingerprint: *'?([^']*)", opens=True)
    def fingerprint(self, found: Match, line: Line) -> bool:
        if not self._is_new("fingerprint"):
            return False
        self.crash.device.fingerprint = found[1] or None
        self.crash.device.os_version = release_in(found[1])
        return True

    @reads(r"ABI: *'?([\w-]+)|(?:Version|Build type) '.{0,200}CPU '([\w-]+)'")
    def abi(self, found: Match, line: Line) -> None:
        self.crash.arch = self.crash.arch or architecture_named(found[1] or found[2])

    @reads(r"(?:Timestamp|Crash time|# CRASH TIME): *'?([^']+)")
    def timestamp(self, found: Match, line: Line) -> None:
        self.crash.timestamp = self.crash.timestamp or found[1]

    @reads(r"(?:Cmdline|# CRASH PROCESS): *(\S+)")
    def command(self, found: Match, line: Line) -> None:
        self.crash.process.name = self.crash.process.name or found[1]

    @reads(r"Abort message: *'?(.*)", opens=True)
    def abort_message(self, found: Match, line: Line) -> bool:
        if not self._is_new("message"):
            return False
        self.state(line, found[1].removesuffix("'") or "''", is_message=True)
        self._message_line = None if found[1].endswith("'") else line
        return True

    def _continues_message(self, line: Line) -> bool:
        opening, text = self._message_line, line.text
        assert opening is not None
        if line.tag not in (None, opening.tag):
            return False
        is_nested = text.startswith(("==", "#", "READ", "WRITE", "SUMMARY", "ERROR")) and " pc " not in text[:10]
        is_too_long = (line.number or 0) - (opening.number or 0) > 8 * limits.REPORT_ITEMS
        if (starts_report_line(text) and not is_nested) or is_too_long:
            self._message_line = None
            return False
        if text.endswith("'") and text.count("'") % 2:
            self._message_line, text = None, text[:-1]
        if text and len(self.crash.message or "") < limits.LINE_BYTES:
            self.state(line, text)
            self.crash.message = f"{self.crash.message}\n{text}"
        return True

    def _read_sanitizer_message(self) -> None:
        from crashtriage.reports.formats.sanitizer import SanitizerReader

        nested = SanitizerReader(self.crash.source)
        for line in self.crash.statements:
            nested.take(line)
        self.crash.stacks += nested.crash.stacks
        self.crash.access = self.crash.access or nested.crash.access

    @reads(r"Cause: (.+)")
    def cause(self, found: Match, line: Line) -> None:
        self.state(line)

    @reads(r"(\d{1,7}) total frames")
    def frame_count(self, found: Match, line: Line) -> None:
        self._expected_frames = self._expected_frames or int(found[1])

    @reads(r"backtrace:$")
    def backtrace(self, found: Match, line: Line) -> bool:
        return self.section == "threads" or not self.crash.frames

    @reads(r"----- pid \d+ at |\".{0,80}\".{0,80} sysTid=\d|\| sysTid=\d", opens=True)
    def live_dump(self, found: Match, line: Line) -> bool:
        self._is_live_dump |= self.first is None
        return self._is_live_dump

    @reads(r"Crash type: '(?:java|anr)'")
    def not_native(self, found: Match, line: Line) -> None:
        self._is_live_dump = True

    @reads(r"Crashed: (.*)", opens=True)
    def crashlytics(self, found: Match, line: Line) -> bool:
        if self.first:
            return False
        self._seen.add("crashlytics")
        if signal := re.search(rf"\b(SIG[A-Z]{{3,6}})\b(?: +0x({HEX}))?", found[1]):
            self.bare_signal(signal, line)
        return True

    @reads(rf"(SIG[A-Z]{{3,6}})(?: ?\(\w+\))?(?: +0x({HEX}))?$")
    def bare_signal(self, found: Match, line: Line) -> bool:
        if found[1] not in signals.FATAL or self.crash.signal.name or self.crash.frames:
            return False
        self.crash.signal = signals.signal_at(line, found[1], None, int(found[2], 16) if found[2] else None)
        return True

    @reads(r"Thread\b.{0,80}$")
    def crashlytics_thread(self, found: Match, line: Line) -> bool:
        if "crashlytics" not in self._seen or not self.crash.frames:
            return False
        self.other_thread(found, line)
        return True

    @reads(COLUMNS)
    def crashlytics_frame(self, found: Match, line: Line) -> bool:
        return "crashlytics" in self._seen and self._add(column_frame(found), line)

    @reads(rf"at (lib[\w+-]+)\.(?:(?:0x)?({HEX})|([\w:~]+))\(")
    def unity_frame(self, found: Match, line: Line) -> bool:
        """Unity rethrows a native crash as a Java error, with its frames dressed as Java's."""
        if not self.crash.signal.name or (self.stack and self.stack[0].path):
            return False
        pc = int(found[2], 16) if found[2] else None
        frame = Frame(len(self.stack), pc, module=f"{found[1]}.so", offset=pc, offset_base="android")
        set_function(frame, found[3] or "")
        return self._add(frame, line)

    @reads(r"at ([\w$]+(?:\.[\w$<>-]+)+) ?\(")
    def java_frame(self, found: Match, line: Line) -> bool:
        if not self.crash.frames or self.section == "threads" or line.priority:
            return False
        self.crash.java_frames = [*self.crash.java_frames[: limits.REPORT_ITEMS], found[1]]
        return True

    @reads(r"#(\d\d{1,4})(?:\.\.#?\d+)? +(\S.*)")
    def shortened_frame(self, found: Match, line: Line) -> bool:
        """A frame as a person or a symbolizer has rewritten it, with no `pc`."""
        if self.section != "head":
            return False
        if found[2].startswith(("pc", "0x")) or not self.crash.signal.name:
            if self.crash.frames:
                self.unreadable_frame(line)
            return bool(self.crash.frames) and found[2].startswith("pc")
        if is_module(found[2]):
            return self._add(tombstone_frame(int(found[1]), None, found[2]), line)
        frame = Frame(int(found[1]))
        set_function(frame, found[2])
        return self._add(frame, line)


def release_in(fingerprint: str) -> str | None:
    found = re.match(r"[^:]*:([^/]+)/", fingerprint)
    return found[1] if found else None
