"""Chooses which of a command's processes to tell of when its time is up."""

import re

from crashtriage.model import Crash
from crashtriage.model.frames import cycle_among
from crashtriage.running.witness import Sighting

# These only ever wait for what they have started.
_RUNNERS = frozenset("bash cargo cmake ctest dash fish gmake make ninja sh time timeout xargs zsh busybox".split())
_WAITS_FOR_A_CHILD = r"_*(?:GI_+)?(?:wait(?:pid|id|3|4)?|sigsuspend)"
_NEAR_THE_TOP = 4
_MOST_TOLD = 8


def worth_telling(sightings: list[Sighting], parents: set[int]) -> list[Sighting]:
    """Those in a deadlock or, with none, all but the parents that only wait. Children come first."""
    stuck = [each for each in sightings if cycle_among(each.crash.facts.waits)]
    busy = [each for each in sightings if each.crash.process.pid not in parents or not _only_waits(each.crash)]
    return (stuck or busy or sightings)[::-1][:_MOST_TOLD]


def _only_waits(crash: Crash) -> bool:
    top = (frame.function or "" for frame in crash.frames[:_NEAR_THE_TOP])
    return crash.process.name in _RUNNERS or any(re.fullmatch(_WAITS_FOR_A_CHILD, name) for name in top)


def is_python(crash: Crash) -> bool:
    return any(re.match(r"(?:lib)?python\d", frame.module or "") for frame in crash.frames)
