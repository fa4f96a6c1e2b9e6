"""Explanations kept as data: the known issues of libraries, and what standard messages mean.

docs/known-issues.md describes the form. To parse them all would take a tenth of a short run, so a file is read only
for a crash that holds one of its clues.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import starmap
from typing import Any, Literal, NamedTuple

from ahocorasick_rs import BytesAhoCorasick

from crashtriage.model import Crash, Evidence, Frame, Line
from crashtriage.names import plain_symbol
from crashtriage.rules import phrases
from crashtriage.rules.catalogue import DATA, table
from crashtriage.rules.patterns import Names, longest_piece, search_words

FOLDERS = ("known", "meanings")
_LAST_LINES = 40
_LINES_TO_THE_DEATH = 12
_NAME_CONDITIONS = ("function", "module", "caller", "script", "process")


@dataclass(slots=True, eq=False, repr=False)
class Explanation:
    """It fits a crash when each condition that it has holds. One with a `link` is a known issue."""

    id: str
    explanation: str
    fix: list[str] = field(default_factory=list)
    link: str | None = None
    cause: str | None = None
    confidence: Literal["likely", "possible"] = "likely"

    message: list[str] = field(default_factory=list)
    function: Names | None = None
    module: Names | None = None
    frames: Literal["top", "any"] = "top"
    caller: Names | None = None
    script: Names | None = None
    process: Names | None = None
    signal: list[str] = field(default_factory=list)
    platform: list[str] = field(default_factory=list)
    arch: list[str] = field(default_factory=list)
    # The first and the last major version of Android that it is known on.
    android_since: int = 0
    android_until: int | None = None
    # The causes that our own verdict may have.
    when: list[str] = field(default_factory=list)

    @classmethod
    def from_table(cls, entry: dict[str, Any]) -> "Explanation":
        fields = {key: value for key, value in entry.items() if key != "example"}
        for key in fields.keys() & set(_NAME_CONDITIONS):
            is_symbol = key in ("function", "caller")
            fields[key] = Names(name.replace(" ", "_") if is_symbol else name for name in fields[key])
        return cls(**fields)

    def match(self, crash: Crash, cause: str) -> "Match | None":
        """None if it does not fit."""
        if not self._fits_setting(crash, cause):
            return None
        evidence: list[Evidence] = []
        captures: list[str] = []
        is_likely = self.confidence == "likely"
        if self.message:
            if not (said := self._said(crash)):
                return None
            line, captures = said
            evidence.append(phrases.said(line))
            # The further back a line was logged, the likelier it is that the program survived it.
            is_likely &= line in crash.statements or line in crash.log[-_LINES_TO_THE_DEATH:]
        for is_wanted, fitting in (
            (self.function or self.module, filter(self._is_named, self._frames(crash))),
            (self.caller, filter(self._is_caller, crash.frames)),
            (self.script, filter(self._is_script, crash.script_frames[:1])),
        ):
            if not is_wanted:
                continue
            # A frame that has a name is better evidence than one that fits by its hint.
            if not (frame := min(fitting, key=lambda frame: frame.hint is not None, default=None)):
                return None
            is_likely &= not self._rests_on_hint(frame)
            evidence.append(phrases.on_stack(frame))
        return Match(self, is_likely, evidence, captures)

    def _fits_setting(self, crash: Crash, cause: str) -> bool:
        signal, process = crash.signal, crash.process
        name = signal.name or ("SIGSEGV" if crash.facts.cpu_exception == "bad-access" else None)
        return (
            (not self.when or cause in self.when)
            and (not self.signal or name in self.signal or signal.code in self.signal)
            and (not self.platform or crash.facts.platform in self.platform)
            and (not self.arch or crash.arch in (None, *self.arch))
            and self._fits_android_version(crash.device.os_version)
            and (not self.process or process.name in self.process or process.thread in self.process)
        )

    def _fits_android_version(self, release: str | None) -> bool:
        """A report that names no version is taken to be of a recent one."""
        major = (release or "").partition(".")[0]
        if not major.isdecimal() or len(major) > 2:
            return self.android_until is None
        return self.android_since <= int(major) <= (self.android_until or int(major))

    def _said(self, crash: Crash) -> tuple[Line, list[str]] | None:
        # A known issue's words are its library's own, but a standard message in a log may be about anything.
        for line in _lines(crash) if self.link else crash.statements:
            for pattern in self.message:
                if (captures := search_words(pattern, line.text)) is not None:
                    return line, captures
        return None

    def _frames(self, crash: Crash) -> list[Frame]:
        if self.frames == "any" or crash.blame is None:
            return crash.frames
        return [frame for frame in crash.frames[: crash.blame + 1] if not frame.is_in_handler]

    def _is_named(self, frame: Frame) -> bool:
        if self.module and frame.module not in self.module:
            return False
        return not self.function or any(name in self.function for name in _functions(frame))

    def _rests_on_hint(self, frame: Frame) -> bool:
        hinted = plain_symbol(frame.hinted_function or "")
        return bool(hinted) and any(names and hinted in names for names in (self.function, self.caller))

    def _is_caller(self, frame: Frame) -> bool:
        return any(name in self.caller for name in (frame.module, *_functions(frame))) if self.caller else False

    def _is_script(self, frame: Frame) -> bool:
        return self.script is not None and frame.script_place in self.script


class Match(NamedTuple):
    entry: Explanation
    is_likely: bool
    evidence: list[Evidence]
    # What each `*` of the message stood for.
    captures: list[str]

    def filled(self, text: str) -> str:
        """One of the entry's texts, with `{1}` and so on replaced."""
        return re.sub(r"\{(?P<number>\d)\}", lambda found: self._capture(int(found["number"])), text)

    def _capture(self, number: int) -> str:
        return phrases.shortened(self.captures[number - 1].strip(), 80)


def best_match(crash: Crash, cause: str) -> Match | None:
    """A known issue before a meaning; then the surer, and the one with more evidence."""
    matches = filter(None, (entry.match(crash, cause) for entry in _candidates(crash)))
    return min(
        matches,
        key=lambda match: (not match.entry.link, not match.is_likely, -len(match.evidence)),
        default=None,
    )


def clues_of(entry: dict[str, Any]) -> list[str]:
    """A crash that holds none of these strings cannot fit the entry."""
    key = next(key for key in ("message", "function", "script", "module") if key in entry)
    patterns = [pattern.replace(" ", "_") if key == "function" else pattern for pattern in entry[key]]
    return [longest_piece(pattern.removeprefix("^")) for pattern in patterns]


def files() -> list[str]:
    """Each as `table` takes it."""
    return [f"{folder}/{name}" for folder in FOLDERS for name in sorted(os.listdir(os.path.join(DATA, folder)))]


def tables_in(file: str) -> list[dict[str, Any]]:
    return [entry for entries in table(file).values() for entry in entries]


def _candidates(crash: Crash) -> Iterator[Explanation]:
    texts = [line.text for line in _lines(crash)] + [frame.script_place for frame in crash.script_frames[:1]]
    places = {(frame.module, frame.function or frame.hinted_function) for frame in crash.frames}
    places |= {(None, inline.function) for frame in crash.frames for inline in frame.inlines}
    for file in sorted(_files_for_text("\n".join(texts)).union(*starmap(_files_for_frame, places))):
        yield from _entries(file)


@lru_cache(maxsize=8192)
def _files_for_frame(module: str | None, function: str | None) -> frozenset[str]:
    return _files_for_text(f"{module or ''}\n{plain_symbol(function or '')}")


def _files_for_text(text: str) -> frozenset[str]:
    automaton, file_of_clue = _clues()
    found = automaton.find_matches_as_indexes(text.encode(errors="replace"), overlapping=True)
    return frozenset(file_of_clue[index] for index, _, _ in found)


@cache
def _clues() -> tuple[BytesAhoCorasick, list[str]]:
    pairs = [(clue, file) for file, clues in table("clues.json").items() for clue in clues]
    return BytesAhoCorasick([clue.encode() for clue, _ in pairs]), [name for _, name in pairs]


@cache
def _entries(file: str) -> list[Explanation]:
    return [Explanation.from_table(entry) for entry in tables_in(file)]


def _lines(crash: Crash) -> list[Line]:
    return crash.statements + crash.log[-_LAST_LINES:][::-1]


def _functions(frame: Frame) -> list[str]:
    own = frame.function or frame.hinted_function
    names = (own, *(inline.function for inline in frame.inlines)) if frame.inlines else (own,)
    return [plain_symbol(name) for name in names if name]
