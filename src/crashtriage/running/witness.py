"""Gathers the verdicts of one run, from the processes that were stopped and from what the command printed."""

from typing import TYPE_CHECKING, Any, NamedTuple

from crashtriage import limits
from crashtriage.dumps.process import StoppedProcess
from crashtriage.errors import our_fault
from crashtriage.model import Crash, Notice, Source, base_name
from crashtriage.pipeline import Analyzer
from crashtriage.running.joining import is_copy, with_last_words
from crashtriage.running.relay import Relay
from crashtriage.running.transcript import Passage, Transcript

if TYPE_CHECKING:
    from crashtriage.binaries.image import Image


class Sighting(NamedTuple):
    """A process that has been unwound, but not yet judged."""

    crash: Crash
    images: "dict[int, Image]"


class Witness(Analyzer):
    """A death is analyzed at once, since a test runner may delete its program a moment later."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(**options)
        # A process's own mappings name the real files. The sysroot only tells qemu where a guest's libraries are.
        self._sysroot = None
        self._name = name
        self._transcript = Transcript(name)
        self.relay = Relay(self._transcript.add)
        self._watched: list[Crash] = []
        self._verdicts: list[Crash] = []
        self._notices: dict[Notice, None] = {}
        # By pid: the lines that were printed before its program began, and the names of those that are not watched.
        self._lines_before: dict[int, int] = {}
        self.names: dict[int, str] = {}
        self._unwatched: str | None = None
        self.sees_every_end = False
        self._has_any_failed = False

    def source(self) -> Source:
        return Source(self._name)

    def warn(self, code: str, text: str) -> None:
        """Of the run as a whole. Each verdict gets it too, since it tells why that is not fuller."""
        self._notices[Notice(code, text)] = None
        self._caller.on_warning(Notice(code, text))

    def has_room(self) -> bool:
        if len(self._watched) >= limits.RUN_CRASHES:
            self.warn("crashes-omitted", f"only the first {limits.RUN_CRASHES} crashes are analyzed")
        return len(self._watched) < limits.RUN_CRASHES

    def has_seen(self, pid: int) -> bool:
        return any(crash.process.pid == pid for crash in self._watched)

    def look(self, process: StoppedProcess) -> Sighting | None:
        """Takes all that is needed from the process, which can then go on."""
        images = self._examine(process)
        return None if images is None else Sighting(process.crash, images)

    def note_start(self, pid: int) -> None:
        """The process has begun a new program, whose words are only those from here on."""
        self.relay.drain()
        self._lines_before[pid] = self._transcript.line_count

    def note_end(self, pid: int, code: int) -> None:
        self._lines_before.pop(pid, None)
        self._has_any_failed |= code != 0

    def note_unwatched(self, pid: int, program: str) -> None:
        """It has LeakSanitizer."""
        self.sees_every_end = False
        self._unwatched = self.names[pid] = base_name(program)

    def testify(self, sighting: Sighting) -> None:
        """The process has died or is about to, and has printed all that it will."""
        passage = self._passage()
        crash = with_last_words(sighting.crash, passage, self._lines_before.get(sighting.crash.process.pid or 0, 0))
        self._watched.append(crash)
        self._add_printed(passage.crashes)
        self._verdicts += self._judged(crash, sighting.images if crash is sighting.crash else None)

    def verdicts(self, *, has_failed: bool, notice: str | None = None) -> list[Crash]:
        """Once the command has ended. `notice` is what a shell would say of its death, if that was not watched."""
        if notice:
            with self.relay.lock:
                self._transcript.add(f"\n{notice}\n".encode())
        passage = self._passage()
        for crash in passage.crashes if notice else ():
            _forget_line(crash, passage.last_lines[-1].number)
        self._add_printed([crash for crash in passage.crashes if has_failed or self._counts_in_a_success(crash)])
        if self._unwatched and has_failed and not any(crash.facts.checker for crash in self._verdicts):
            self.warn(
                "not-traced",
                f"{self._unwatched} has LeakSanitizer, which does not work under ptrace, so only what reached standard "
                "error is analyzed. To have it watched, set ASAN_OPTIONS=detect_leaks=0",
            )
        for crash in self._verdicts:
            crash.warnings += self._notices
        if self._transcript.fault:
            self._on_error(our_fault(self._name, self._transcript.fault))
        return self._verdicts

    def _counts_in_a_success(self, printed: Crash) -> bool:
        """A program prints a panic that it then catches, and a script kills its own helpers."""
        may_have_died = self._has_any_failed or not self.sees_every_end
        return bool(printed.facts.checker) or (may_have_died and printed.signal.name != "SIGKILL")

    def _passage(self) -> Passage:
        with self.relay.lock:
            self.relay.drain()
            return self._transcript.end_passage()

    def _add_printed(self, crashes: list[Crash]) -> None:
        for crash in crashes:
            if not any(is_copy(crash, watched) for watched in self._watched):
                crash.process.name = crash.process.name or self.names.get(crash.process.pid or 0)
                crash.facts.was_run_by_us = True
                self._verdicts += self._judged(crash, None)


def _forget_line(crash: Crash, number: int | None) -> None:
    """The command has not printed that line, so nothing may cite it."""
    if crash.signal.report_line == number:
        crash.signal.report_line = None
    crash.statements = [line for line in crash.statements if line.number != number]
    if crash.source.first_line == number:
        crash.source = Source(crash.source.path)
