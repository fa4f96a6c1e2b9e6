"""An earlier audit, whose findings are accepted. Nothing in it is matched by address, since a rebuild moves those."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple

from crashtriage import limits
from crashtriage.errors import CrashtriageError, reason
from crashtriage.inputs.encoding import decoded
from crashtriage.model.audits import AuditedLibrary, UnsupportedCode
from crashtriage.model.reported import innermost_name

# What changes from release to release in a file's name: auditwheel's hash, Python's tag, and any version.
_in_file_name = re.compile(r"-[0-9a-f]{8}(?=\.|-)|\.(?:cpython|pypy)[\w-]+|\.abi3|[-.]\d+(?=\.|$)")
# And in a function's: the numbers of the compiler's copies, and Rust's hashes.
_in_function_name = re.compile(
    r" ?[(\[](?:clone )?\.[\w.]+[)\]]|\.(?:isra|part|constprop|cold|llvm|lto_priv)[\w.]*|\[[0-9a-f]+\]"
)
# A finding is accepted by one that was at least as serious. Which of the first two it is can depend on the optimizer.
_SERIOUSNESS = {"at-load": 2, "at-start": 2, "no-guard-seen": 1}


class _Held(NamedTuple):
    """A finding, as far as it outlasts a rebuild."""

    extension: str
    seriousness: int
    function: str | None
    mnemonic: str
    size: int


class Baseline:
    def __init__(self, path: str) -> None:
        """Raises CrashtriageError unless the file is the output of `audit --json`."""
        self._findings: dict[tuple[str, str], list[_Held]] = defaultdict(list)
        self._problems: dict[tuple[str, str], set[tuple[str, bool]]] = defaultdict(set)
        try:
            if Path(path).stat().st_size > limits.BASELINE_BYTES:
                raise CrashtriageError(f"{path} is over the limit of {limits.BASELINE_BYTES // limits.MB} MB")
            document = json.loads(decoded(Path(path).read_bytes()))
            for library in document["libraries"]:
                self._add(library, document["cpu"])
        except OSError as error:
            raise CrashtriageError(f"{path}: {reason(error)}") from error
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise CrashtriageError(f"{path} is not the output of `crashtriage audit --json`") from error

    def _add(self, library: dict[str, Any], first_cpu: str) -> None:
        key = _key(library["path"], library["arch"])
        self._problems[key].update(_problem_key(each["kind"], each["text"]) for each in library.get("problems", ()))
        # With several CPUs, the same instructions are listed for each.
        by_cpu: dict[str, Counter[_Held]] = defaultdict(Counter)
        for each in library["findings"]:
            held = _held(each["extension"], each["reach"], each["function"], each["example"], each["count"])
            by_cpu[each.get("cpu", first_cpu)][held] += 1
        merged: Counter[_Held] = Counter()
        for counted in by_cpu.values():
            merged |= counted
        self._findings[key] += merged.elements()

    def mark(self, library: AuditedLibrary) -> None:
        """Sets `in_baseline` on each of its findings and problems."""
        key = _key(library.path, library.arch)
        for problem in library.problems:
            problem.in_baseline = _problem_key(problem.kind, problem.text) in self._problems[key]
        for cpu in library.cpus:
            _match([finding for finding in library.findings if finding.cpu == cpu], self._findings[key])


def _match(findings: list[UnsupportedCode], accepted: list[_Held]) -> None:
    """By the function's name. Where either side has none, each old finding accepts one new one that is like it."""
    most_serious: dict[Hashable, int] = {}
    for old in sorted(accepted, key=lambda old: old.seriousness):
        most_serious[old.extension, old.function] = old.seriousness
    left = []
    for finding in findings:
        new = _held(finding.extension, finding.reach, finding.function, finding.example, len(finding.addresses))
        if new.function and most_serious.get((new.extension, new.function), -1) >= new.seriousness:
            finding.in_baseline = True
        else:
            left.append((finding, new))
    has_names = any(finding.function for finding in findings) and any(old.function for old in accepted)
    spare = [old for old in accepted if not (has_names and old.function)]
    left = [(finding, new) for finding, new in left if not (has_names and new.function)]
    likenesses: list[Callable[[_Held], Hashable]] = [
        lambda held: (held.extension, held.mnemonic, held.size),
        lambda held: (held.extension, held.mnemonic),
    ]
    for likeness in likenesses:
        alike = defaultdict(list)
        for old in sorted(spare, key=lambda old: old.seriousness):
            alike[likeness(old)].append(old)
        # The most serious findings come first, and take the most serious of the old ones.
        for finding, new in left:
            olds = alike[likeness(new)]
            if not finding.in_baseline and olds and olds[-1].seriousness >= new.seriousness:
                finding.in_baseline = True
                olds.pop()
        spare = [old for olds in alike.values() for old in olds]


def _key(path: str, arch: str) -> tuple[str, str]:
    return _in_file_name.sub("", innermost_name(path)), arch


def _problem_key(kind: str, text: str) -> tuple[str, bool]:
    """A library's place in its APK is another problem than the alignment of its segments."""
    return kind, kind == "page-size" and "APK" in text


def _held(extension: str, reach: str, function: str | None, example: str, size: int) -> _Held:
    name = function and _in_function_name.sub("", function)
    return _Held(str(extension), _SERIOUSNESS.get(reach, 0), name, example.partition(" ")[0], int(size))
