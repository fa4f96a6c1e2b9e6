"""Undoes what happened to a report on its way here, once for all formats. Readers get clean, whole, numbered lines."""

import re
from dataclasses import dataclass, replace

from crashtriage import limits
from crashtriage.model import Line
from crashtriage.reports import wraps
from crashtriage.reports.logcat import Logcat
from crashtriage.reports.markers import has_marker
from crashtriage.reports.markup import strip_markup
from crashtriage.reports.prefixes import known_prefix, learned_prefixes, report_start, starts_report_line

_run_on_frame = re.compile(r"(?:(?<=\S) |(?<=backtrace:))(?= {0,16}#\d{1,6} {1,4}(?:pc [0-9a-fx]{4}|0x[0-9a-f]{4}))")
_MOST_PIECES = 64


@dataclass(slots=True)
class _Row:
    """A line as it stands in the input, or several that have been joined."""

    line: Line
    raw: str
    is_logcat: bool
    is_prefixed: bool
    quotes: int
    is_report: bool = False
    pieces: int = 1

    @property
    def is_orphan(self) -> bool:
        return bool(self.raw) and not self.is_prefixed and not self.is_report


class Transport:
    """Takes one input's lines in batches. The last line of a batch waits, since the next may continue it."""

    def __init__(self) -> None:
        self._logcat = Logcat()
        self._waiting: _Row | None = None
        self._column: int | None = None

    def feed(self, first_number: int, texts: list[str]) -> list[Line]:
        rows = self._peeled(first_number, texts)
        if self._column is None or any(len(row.raw) > self._column for row in rows):
            self._column = wraps.wrap_column([row.raw for row in rows], [row.is_orphan for row in rows])
        lines: list[Line] = []
        for row in rows:
            if not (self._waiting and self._joined(self._waiting, row)):
                lines += self.flush()
                self._waiting = row
        return lines

    def flush(self) -> list[Line]:
        row, self._waiting = self._waiting, None
        if not row or not row.line.text:
            return []
        line = row.line
        if row.is_report and line.text.find("#", 1) > 0:
            return [replace(line, text=text.strip()) for text in _run_on_frame.split(line.text) if text.strip()]
        return [line]

    def _peeled(self, first_number: int, texts: list[str]) -> list[_Row]:
        rows = []
        for number, text in enumerate(texts, first_number):
            raw = strip_markup(text)
            stripped = raw.strip()
            if stripped[:1] == "#" and stripped[1:2].isdigit() and starts_report_line(stripped):
                rows.append(_Row(Line(number, stripped), raw, False, False, 0, is_report=True))
                continue
            length, quotes = known_prefix(raw)
            line = Line(number, raw[length:].strip(), quoted=quotes > 0)
            is_logcat = self._logcat.peel(line)
            line.text = line.text.strip()
            rows.append(_Row(line, raw, is_logcat, is_logcat or length > 0, quotes, starts_report_line(line.text)))
        # Behind logcat's own prefix another is rare, and nearly all of a log is chatter that the search is wasted on.
        starts = [
            0
            if row.is_report
            else None
            if row.is_logcat and not has_marker(row.line.text)
            else report_start(row.line.text)
            for row in rows
        ]
        for row, length in zip(rows, learned_prefixes([row.line.text for row in rows], starts), strict=True):
            if length:
                row.line.text = row.line.text[length:].strip()
                row.is_prefixed, row.is_report = True, starts_report_line(row.line.text)
        return rows

    def _joined(self, head: _Row, tail: _Row) -> bool:
        """Adds `tail` to `head` if it is the rest of it."""
        if tail.is_logcat or (tail.is_report and tail.quotes <= head.quotes):
            return False
        text, rest = head.line.text, tail.line.text
        if not text or not rest or head.pieces > _MOST_PIECES or len(text) > limits.LINE_BYTES:
            return False
        # A break can fall just before a template's `>`, which then looks like one more quotation mark.
        has_stray_quote = tail.quotes > head.quotes
        if has_stray_quote:
            rest = tail.raw.split(">", head.quotes)[-1].strip()
        if len(head.raw) == self._column and (tail.is_orphan or has_stray_quote):
            joiner = " " if head.raw.endswith(" ") or tail.raw.startswith(" ") or wraps.drops_space(rest) else ""
        elif head.is_report and not tail.is_report:
            inside_brackets = wraps.open_brackets(text) > 0
            if tail.is_prefixed and not tail.line.quoted:
                belongs = inside_brackets and (wraps.ends_open(text) or "=" in rest[:40])
            else:
                belongs = inside_brackets or wraps.completes(text, rest)
            if not belongs or text.startswith("Abort message"):
                return False
            joiner = wraps.joiner(text, rest, inside_brackets)
        else:
            return False
        head.line.text = text + joiner + rest
        head.raw = tail.raw
        head.pieces += 1
        head.is_report = head.is_report or starts_report_line(head.line.text)
        return True
