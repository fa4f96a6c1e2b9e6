"""A function may choose a kernel by a value that it is handed, such as a field that was set when the CPU was checked.

That value cannot be followed from the check, so here every argument is taken for one that might be the answer.
"""

from collections import defaultdict
from functools import cached_property

from crashtriage.gate.calls import Callee
from crashtriage.gate.functions import Function, reached_from
from crashtriage.gate.guards.checks import Checks
from crashtriage.gate.guards.probes import NEED_THE_KERNEL
from crashtriage.gate.guards.regions import guarded_by
from crashtriage.gate.lacking import Lacking
from crashtriage.gate.library import Library

# Compilers scatter these through ordinary code, and nobody writes a kernel around them.
_ATOMICS = frozenset({"lse", "lse128", "rcpc", "rcpc-immo", "rcpc3", "cx16", "acquire-release"})
# How many plain functions may stand between a choice and its kernel.
_MOST_WRAPPERS = 2
_MOST_TESTS = 64
_LEAST_BYTES_WITH_RUNTIME = 100_000
_LEAST_INSTRUCTIONS_OF_FALLBACK = 24


class Dispatch:
    def __init__(self, library: Library, lacking: Lacking, checks: Checks) -> None:
        self._library, self._lacking, self._checks = library, lacking, checks
        self._may_ask_unseen = _may_read_auxv_unseen(library)
        # Where ordinary functions have newer instructions too, those mark no kernel.
        self.may_have_kernels = (checks.asks or self._may_ask_unseen) and not lacking.is_everywhere

    @cached_property
    def distances(self) -> dict[int, int]:
        """By function, the number of calls from it to a kernel, if there are only a few."""
        by_function = self._lacking.by_function if self.may_have_kernels else {}
        distances = {start: 0 for start, found in by_function.items() if any(map(_may_be_of_kernel, found))}
        queue = list(distances)
        for start in queue:
            for caller in self._library.calls.callers.get(start, ()) if distances[start] <= _MOST_WRAPPERS else ():
                if caller not in distances:
                    distances[caller] = distances[start] + 1
                    queue.append(caller)
        return distances

    def doubtful_sites(self, start: int) -> set[int]:
        """The instructions near a kernel that run for only some arguments, or as one of two ways to do a job."""
        if self.distances.get(start, _MOST_WRAPPERS + 1) > _MOST_WRAPPERS:
            return set()
        function, tests = self._library.function(start), self._checks.tests_of_arguments(start)
        if tests is None or self._may_ask_unseen:
            return function.successors.keys() - function.unconditional
        branches = sorted(site for site, sides in function.successors.items() if len(sides) == 2 and site not in tests)
        return guarded_by(function, tests | {each for each in branches[:_MOST_TESTS] if _has_two_ways(function, each)})

    def chosen_callees(self, start: int) -> set[Callee]:
        """The kernels that it calls for only some arguments, while for the others it does the work another way."""
        is_near = self.may_have_kernels and 0 < self.distances.get(start, 0) <= _MOST_WRAPPERS
        tests = self._checks.tests_of_arguments(start) if is_near else None
        if not tests:
            return set()
        function = self._library.function(start)
        chosen = guarded_by(function, {test for test in sorted(tests)[:_MOST_TESTS] if _has_two_ways(function, test)})
        sites_by_callee = defaultdict(list)
        for site, callee in function.callees.items():
            sites_by_callee[callee].append(site)
        return {callee for callee, sites in sites_by_callee.items() if chosen.issuperset(sites)}


def _may_read_auxv_unseen(library: Library) -> bool:
    """A static ARM program has its own getauxval, which nothing tells from other code once it is stripped."""
    image = library.image
    has_runtime = image.is_static_program() and library.layout.code_bytes > _LEAST_BYTES_WITH_RUNTIME
    return has_runtime and image.arch in ("arm", "arm64") and image.is_stripped


def _may_be_of_kernel(extension: str) -> bool:
    return extension not in _ATOMICS and not extension.startswith(NEED_THE_KERNEL)


def _has_two_ways(function: Function, branch: int) -> bool:
    """Each side calls something, or does much, that the other does not; so neither is only an early return."""
    sides = function.successors[branch]
    if len(sides) != 2 or not all(side in function.meeting_points for side in sides):
        return len(sides) > 2
    stops = (branch, function.meeting_points[branch])
    first, second = (reached_from(side, function.successors, stops) for side in sides)
    return all(
        len(own) >= _LEAST_INSTRUCTIONS_OF_FALLBACK or any(isinstance(function.callees.get(site), int) for site in own)
        for own in (first - second, second - first)
    )
