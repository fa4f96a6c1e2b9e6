"""Sorts crashes into distinct bugs by their signatures. It keeps counts, and not the crashes themselves."""

from collections import Counter, defaultdict

from crashtriage import limits
from crashtriage.fleet.traits import find_shared_traits, traits_of
from crashtriage.model import Crash, Group, base_name
from crashtriage.model.groups import ScatteredCrashes
from crashtriage.names import bare_name

# The causes that a correct program can show when the hardware fails, or when its memory has been overwritten.
_CAUSES_OF_BAD_HARDWARE = {
    "unknown", "invalid-access", "null-dereference", "illegal-instruction", "heap-corruption", "bad-jump",
}  # fmt: skip
_FEWEST_SCATTERED = 3
_SCATTERED_SHARE = 0.8


class Grouping:
    """Takes crashes one at a time, and then gives their groups."""

    def __init__(self) -> None:
        self._groups: dict[tuple[int, str], Group] = {}
        # For each program on each device, its crashes by signature; None stands for all that have a cause of their own.
        self._programs: dict[tuple[str, str | None], Counter[str | None]] = defaultdict(Counter)

    def add(self, crash: Crash) -> None:
        key = (crash.signature.version, crash.signature.id)
        if key not in self._groups:
            self._groups[key] = Group(crash.signature.id, _blamed_function(crash), crash.verdict.summary)
        group = self._groups[key]
        group.count += 1
        if len(group.sources) < limits.GROUP_SOURCES:
            line = crash.source.first_line
            group.sources.append(f"{crash.source.name}:{line}" if line and line > 1 else crash.source.name)
        for trait, value in traits_of(crash).items():
            group.traits[trait][value] += 1
        self._count_place(crash)

    def groups(self) -> list[Group]:
        """Largest first."""
        ranked = sorted(self._groups.values(), key=lambda group: (-group.count, group.signature))
        find_shared_traits(ranked)
        return ranked

    def scattered(self) -> list[ScatteredCrashes]:
        """The programs that seldom crash twice at one place."""
        found = []
        for (program, _), places in self._programs.items():
            unique = sum(count == 1 for signature, count in places.items() if signature)
            if unique >= _FEWEST_SCATTERED and unique >= _SCATTERED_SHARE * places.total():
                found.append(ScatteredCrashes(program, places.total(), unique))
        return found

    def _count_place(self, crash: Crash) -> None:
        frame = crash.blamed_frame
        program = base_name(crash.process.name or "") or (frame and frame.module)
        if program:
            place = crash.signature.id if frame and crash.verdict.cause in _CAUSES_OF_BAD_HARDWARE else None
            self._programs[program, crash.device.fingerprint][place] += 1


def _blamed_function(crash: Crash) -> str | None:
    """For a frame with no name, the signature's label for it, which is `module+offset`, and its hint."""
    frame = crash.blamed_frame
    if not frame:
        return None
    if frame.function:
        return bare_name(frame.function)
    label = next(iter(crash.signature.frames), None)
    return f"{label} ({frame.hint.label})" if label and frame.hint else label
