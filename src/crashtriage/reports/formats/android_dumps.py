"""What follows the backtrace in a tombstone file: memory, the map, other threads and the tail of the log."""

from crashtriage import limits
from crashtriage.model import Code, Line, Mapping, Source
from crashtriage.reports.reader import Match, Reader, reads

_HEAP_STACKS = {"allocated": "allocated", "deallocated": "freed"}


class TombstoneDumps(Reader):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.section = "head"
        self._code_start = 0
        self._code = b""

    def read_log_tail(self, line: Line) -> None:
        if line.pid == self.crash.process.pid and not line.text.startswith("Fatal signal"):
            self.crash.log.append(line)
            del self.crash.log[: -limits.REPORT_ITEMS]

    @reads(r"(?:memory near|code around) (\w+)")
    def memory_heading(self, found: Match, line: Line) -> None:
        if self.section != "threads":
            self.section = "code" if found[1] in ("pc", "rip", "eip") else "dump"

    @reads(r"([0-9a-f]{8,16})((?: {1,2}(?:[0-9a-f]{16}|[0-9a-f]{8}|-{8,16})\b){0,4})(?= |$)")
    def memory_row(self, found: Match, line: Line) -> bool:
        pc = self.crash.pc
        if self.section == "code" and pc is not None and "-" not in found[2] and len(self._code) < 1024:
            address = self.crash.untagged(int(found[1], 16))
            if address != self._code_start + len(self._code):
                self._code_start, self._code = address, b""
            self._code += b"".join(bytes.fromhex(word)[::-1] for word in found[2].split())[:16]
            index = (pc & ~1 if self.crash.arch == "arm" else pc) - self._code_start
            if 0 <= index < len(self._code):
                at = self.crash.code.report_line if self.crash.code and len(self._code) - index > 16 else line.number
                self.crash.code = Code(self._code, index, at)
        return self.section != "head"

    @reads(r"(?:-*>)? *([0-9a-f']{8,17})-([0-9a-f']{8,17})(?: ([r-][w-][x-])[ps]? +([0-9a-f]+) +[0-9a-f]+\b)? *(.*)")
    def mapping(self, found: Match, line: Line) -> bool:
        if self.section == "map" and len(self.crash.mappings) < limits.MAPPINGS:
            start, end = (int(address.replace("'", "") or "0", 16) for address in found.group(1, 2))
            name = found[5].partition(" (BuildId:")[0].partition(" (load b")[0]
            offset = int(found[4], 16) if found[4] else None
            self.crash.mappings.append(Mapping(start, end + (end & 1), found[3], offset, name, line.number))
        return self.section != "head"

    @reads(r"memory map\b")
    def map_heading(self, found: Match, line: Line) -> None:
        self.section = "map"

    @reads(r"(?:stack|open files|build id|java stacktrace|memory info|Memory tags around.*):$")
    def other_heading(self, found: Match, line: Line) -> None:
        if self.section != "threads":
            self.section = "dump"

    @reads(r"(allocated|deallocated) by thread \d+:")
    def heap_stack(self, found: Match, line: Line) -> None:
        self.section = "heap"
        self.start_stack(_HEAP_STACKS[found[1]])

    @reads(r"--- --- --- ---")
    def other_thread(self, found: Match, line: Line) -> None:
        self.section = "threads"
        self.start_stack(None)

    @reads(r"-{9} (?:tail end of )?log |logcat:$")
    def log_heading(self, found: Match, line: Line) -> None:
        self.section = "log"

    @reads(r"fd \d+: |#\d+ +[0-9a-f]{8,16} |--->Fault|\.{8}")
    def dump_row(self, found: Match, line: Line) -> bool:
        return self.section != "head"
