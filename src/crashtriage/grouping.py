"""Sorts crashes into distinct bugs by their signatures. It keeps what the members have in common, and not them."""

import re
from collections import Counter, defaultdict

from crashtriage import limits
from crashtriage.model import Crash, Group, Notice, base_name
from crashtriage.names import bare_name

# What failing hardware, or damaged memory, makes of a sound program.
_SYMPTOMS = {"unknown", "invalid-access", "null-dereference", "illegal-instruction", "heap-corruption", "bad-jump"}
_FEWEST_SCATTERED = 3
_FEWEST_TO_COMPARE = 3


class Grouping:
    def __init__(self) -> None:
        self._groups: dict[tuple[int, str], Group] = {}
        # For each program on each device, its crashes by signature; None stands for all that have a cause of their own.
        self._programs: dict[tuple[str, str | None], Counter[str | None]] = defaultdict(Counter)

    def add(self, crash: Crash) -> None:
        frame = crash.blamed_frame
        function = None
        if frame:
            function = bare_name(frame.function) if frame.function else next(iter(crash.signature.frames), None)
        group = self._groups.setdefault(crash.signature[:2], Group(crash.signature.id, function, crash.verdict.summary))
        group.count += 1
        if len(group.sources) < limits.GROUP_SOURCES:
            line = crash.source.first_line
            group.sources.append(crash.source.name + (f":{line}" if line and line > 1 else ""))
        fingerprint = crash.device.fingerprint
        traits = {
            "cause": crash.verdict.cause,
            "device": "/".join(fingerprint.partition(":")[0].split("/")[::2]) if fingerprint else None,
            "os_version": crash.device.os_version,
            "build": frame and frame.build_id,
            "arch": crash.arch,
            "cpu": crash.device.cpu,
        }
        for trait, value in traits.items():
            if value:
                group.traits[trait][value] += 1
        if program := base_name(crash.process.name or "") or (frame and frame.module):
            self._programs[program, fingerprint][
                crash.signature.id if crash.verdict.cause in _SYMPTOMS and frame else None
            ] += 1

    def groups(self) -> list[Group]:
        ranked = sorted(self._groups.values(), key=lambda group: (-group.count, group.signature))
        everything: dict[str, Counter[str]] = defaultdict(Counter)
        for group in ranked:
            for trait, values in group.traits.items():
                everything[trait].update(values)
        for group in ranked:
            group.shared = _shared(group, everything) if group.count > 1 else []
        return ranked

    def notes(self) -> list[Notice]:
        notes = []
        for (program, _), places in self._programs.items():
            alone = sum(count == 1 for signature, count in places.items() if signature)
            if alone >= _FEWEST_SCATTERED and alone >= 0.8 * places.total():
                text = (
                    f"{program} crashed {places.total()} times, {alone} of them at a place seen only once. That points "
                    "to the machine (heat, memory, power) or to memory corruption, and not to those places."
                )
                notes.append(Notice("scattered-crashes", text))
        return sorted(notes)


def _shared(group: Group, everything: dict[str, Counter[str]]) -> list[str]:
    """Only what is known of every member."""
    known = {trait: values for trait, values in group.traits.items() if values.total() == group.count}
    everyone = "both" if group.count == 2 else f"all {group.count:,}"
    phrases = {
        "device": "on {}",
        "os_version": "on Android {}",
        "cpu": "on {}",
        "build": "in build {}",
        "arch": "on {}",
    }
    shared = [
        f"{everyone} {phrase.format(*known[trait])}"
        for trait, phrase in phrases.items()
        if len(known.get(trait, ())) == 1 and (trait != "arch" or len(everything[trait]) > 1)
    ]
    own, seen = (_releases(values) for values in (known.get("os_version", Counter()), everything["os_version"]))
    if len(known.get("os_version", ())) > 1 and own and group.count >= _FEWEST_TO_COMPARE:
        # A bound says something only if other crashes lie beyond it, or if there are no others to compare with.
        if min(own) > min(seen) and max(own) == max(seen):
            shared.append(f"{everyone} on Android {min(own)} or newer")
        else:
            is_oldest = min(own) == min(seen)
            shared.append(
                f"{everyone} on Android {max(own)} or older"
                if is_oldest
                else f"{everyone} on Android {min(own)} to {max(own)}"
            )
    return shared


def _releases(versions: Counter[str]) -> list[int]:
    return [int(found[0]) for version in versions if (found := re.match(r"\d{1,3}", version))]
