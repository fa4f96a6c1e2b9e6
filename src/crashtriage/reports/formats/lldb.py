"""lldb's sessions, on Linux, Android, the BSDs and macOS."""

import re

from crashtriage.model import Frame, Line
from crashtriage.reports import signals
from crashtriage.reports.architecture import architecture_named
from crashtriage.reports.formats.debugger import DebuggerReader
from crashtriage.reports.frames import set_function, set_module, set_source
from crashtriage.reports.reader import HEX, Match, reads

_CODES = {
    "invalid address": "SEGV_MAPERR", "address not mapped": "SEGV_MAPERR", "access protected": "SEGV_ACCERR",
    "invalid permissions": "SEGV_ACCERR", "illegal alignment": "BUS_ADRALN", "illegal address": "BUS_ADRERR",
    "illegal opcode": "ILL_ILLOPC", "illegal operand": "ILL_ILLOPN", "integer divide": "FPE_INTDIV",
}  # fmt: skip


class LldbReader(DebuggerReader):
    format = "lldb"
    _has_ended = False

    def begin(self, log: list[Line]) -> None:
        super().begin(log)
        for line in log:
            self._read_session_fact(line)

    def _read_session_fact(self, line: Line) -> None:
        if found := re.match(r"Process (\d{1,8}) (?:launched: '([^']*)'|stopped)", line.text):
            self.crash.process.pid = int(found[1])
            self.crash.process.name = found[2] or self.crash.process.name
        if found := re.match(r"(?:Process \d+ launched|Core file|Current executable).{0,400}' \((\w+)\)", line.text):
            self.crash.arch = architecture_named(found[1])

    @reads(rf"frame #(\d{{1,7}}): (?:0x({HEX}))? *(.*)", opens=True)
    def frame(self, found: Match, line: Line) -> bool:
        frame = Frame(int(found[1]), int(found[2], 16) if found[2] else None)
        module, backtick, text = found[3].removesuffix(" [opt]").partition("`")
        set_module(frame, module)
        function, _, place = text.removesuffix(" [inlined]").removesuffix(" [opt]").rpartition(" at ")
        if backtick:
            function = (function if set_source(frame, place) else text).rpartition(" [inlined] ")[2]
            if arguments := re.search(r"\(\w{1,200}+=", function):
                function, frame.arguments = function[: arguments.start()], function[arguments.start() + 1 :]
            set_function(frame, function)
        return self.add_stack_frame(frame, line)

    @reads(r"thread #(\d+)(.*)", opens=True)
    def thread_heading(self, found: Match, line: Line) -> bool:
        reason = found[2].partition("stop reason = ")[2]
        signal = re.match(r"signal (SIG\w+)", reason)
        is_fatal = signal[1] in signals.FATAL if signal else reason.startswith(("EXC_", "hit program assert", "Fatal"))
        is_second_stop = self.is_crash and found[1] == self.crashed_thread and self.crash.statements[0].text != reason
        if self._has_ended or (is_fatal and (self.is_paused or is_second_stop)):
            return False
        self.thread, self.starts_new_stack = found[1], True
        if is_fatal and not self.is_crash:
            self.is_crash, self.crashed_thread = True, found[1]
            address = re.search(rf"address[=:] ?(?:0x({HEX})|0\))", reason)
            code = next((code for words, code in _CODES.items() if words in reason), None)
            at = int(address[1] or "0", 16) if address else None
            self.crash.signal = signals.signal_at(line, signal[1] if signal else None, code, at)
            self.state(line, reason, is_message=not signal)
            if name := re.search(r"name = '([^']*)'", found[2]):
                self.crash.process.thread = name[1]
        elif reason and not self.is_crash:
            self.is_paused = True
        return True

    @reads(r"Process (\d{1,8}) (?:launched|stopped)")
    def process(self, found: Match, line: Line) -> bool:
        self._has_ended |= self.crash.process.pid not in (None, int(found[1]))
        return False

    @reads(rf"(\w{{2,4}}) = 0x({HEX})\b")
    def register(self, found: Match, line: Line) -> None:
        self.crash.registers.setdefault(found[1], int(found[2], 16))

    @reads(r"\(lldb\)")
    def prompt(self, found: Match, line: Line) -> None:
        self.starts_new_stack = True
