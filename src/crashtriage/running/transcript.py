"""Reads the command's standard error for reports, in passages that each end where a process has died."""

from itertools import chain
from typing import NamedTuple

from crashtriage import limits
from crashtriage.model import Crash, Line, Source
from crashtriage.reports.merging.merger import Merger
from crashtriage.reports.text.scanner import Scanner
from crashtriage.reports.text.transport import Transport

# Most programs write a line at a time, and the scanner is quick only in bulk.
_BATCH_BYTES = 1 << 20
_TAIL_BYTES = 16 * 1024
_TAIL_LINES = 40


class Passage(NamedTuple):
    crashes: list[Crash]
    last_lines: list[Line]


class Transcript:
    def __init__(self, name: str) -> None:
        self._name = name
        self._unread = bytearray()
        self._tail = b""
        self.line_count = 0
        self._scanner: Scanner | None = None
        self._merger = Merger()
        self._crashes: list[Crash] = []
        # What the readers have raised. It must not stop the command's output.
        self.fault: Exception | None = None

    def add(self, data: bytes) -> None:
        self._unread += data
        self.line_count += data.count(b"\n")
        if len(self._unread) >= _BATCH_BYTES:
            self._read(is_last=False)

    def end_passage(self) -> Passage:
        if self._unread or self._scanner:
            self._read(is_last=True)
        texts = self._tail.decode("utf-8", "replace").removesuffix("\n").split("\n")[-_TAIL_LINES:]
        transport = Transport()
        batches = transport.feed(self.line_count - len(texts) + 1, texts) if self._tail else ()
        lines = [line for line in (*chain.from_iterable(batches), *transport.flush()) if line.text]
        passage = Passage(self._crashes, lines)
        self._scanner, self._merger, self._crashes, self._tail = None, Merger(), [], b""
        return passage

    def _read(self, *, is_last: bool) -> None:
        data, self._unread = bytes(self._unread), bytearray()
        if is_last and not (data or self._tail).endswith(b"\n"):
            data += b"\n"
            self.line_count += 1
        if not self._scanner:
            self._scanner = Scanner(Source(self._name), first_line=self.line_count - data.count(b"\n") + 1)
        self._tail = (self._tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        try:
            for report in (*self._scanner.feed(data), *(self._scanner.finish() if is_last else ())):
                self._crashes += self._merger.add(report)
            self._crashes += self._merger.finish() if is_last else ()
        except Exception as error:
            self.fault = error
        del self._crashes[limits.RUN_CRASHES : -1]
