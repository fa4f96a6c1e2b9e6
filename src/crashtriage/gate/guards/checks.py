"""Finds where a library asks about the CPU, where it keeps the answer, and which functions may then test it."""

from collections.abc import Callable
from heapq import heappop, heappush

from crashtriage.binaries.image import Export
from crashtriage.gate.calls import Callee
from crashtriage.gate.guards import queries
from crashtriage.gate.guards.answers import OBJECT_BYTES, Reading, Summary, read_answers
from crashtriage.gate.guards.atomics import outline_atomics_functions
from crashtriage.gate.library import Library
from crashtriage.integers import align_down
from crashtriage.isa.calls import code_address
from crashtriage.isa.conventions import CONVENTIONS

_LARGEST_FLAG_BYTES = 256
# How many steps, of a call or a variable each, an answer is followed. After a few, only through short functions.
_MOST_STEPS, _STEPS_THROUGH_ANY, _SHORT_FUNCTION_BYTES = 8, 2, 400
# What one caller passes is taken to hold for all, which would be far from true of `free` or a logger.
_MOST_CALLERS_WHEN_PASSED = 4
# Far from any query, a function that so many call has only brushed against the answer, as a library's init does.
_MOST_CALLERS_WHEN_FAR = 24
# The code that is read to learn the answer's ways. As much again may be read for its tests, and for those of arguments.
_LEAST_BUDGET_BYTES, _BUDGET_SHARE = 300_000, 0.002
_BRIEF_BUDGET_BYTES = 30_000
_LONGEST_SEARCHED_GAP = 2048


class Checks:
    """Reads functions one by one, from the queries on, until nothing more is learnt.

    `checks_of` gives those of another library of the package, or None while they are being worked out. `is_brief` is
    for a library that is full of what the CPU lacks, where a closer look would change little.
    """

    def __init__(self, library: Library, checks_of: "Callable[[Library], Checks | None]", *, is_brief: bool) -> None:
        self._library, self._image, self._layout = library, library.image, library.layout
        self._callers = library.calls.callers
        self.flags: set[int] = set()
        # The functions that may come by an answer, each with the number of steps from a query to it.
        self.aware: dict[int, int] = {}
        self._summaries: dict[Callee, Summary] = {}
        self._given: dict[int, set[str]] = {}
        self._readings: dict[int, Reading] = {}
        self._pending: list[tuple[int, int, int]] = []
        self._file_readers = queries.file_readers(library)
        self._probers = queries.probers(library)
        self._has_flags_of_others = False
        self._outline_atomics = outline_atomics_functions(library)
        self._tests_of_arguments: dict[int, set[int]] = {}
        whole_budget = max(_LEAST_BUDGET_BYTES, int(self._layout.code_bytes * _BUDGET_SHARE))
        self._budget = self._budget_for_arguments = _BRIEF_BUDGET_BYTES if is_brief else whole_budget
        self._begin_at_queries()
        self._begin_at_imports(checks_of)
        while self._pending and self._budget > 0:
            _, _, start = heappop(self._pending)
            if start not in self._readings:
                self._learn_from(start, self._read(start))
                self._make_aware(self._hidden_behind(start), self.aware[start])
        # Whether the library goes by the CPU anywhere, outline atomics aside.
        self.asks = self._has_flags_of_others or any(reading.asks for reading in self._readings.values())
        self._budget = self._budget_for_arguments

    def unguarded_sites(self, start: int) -> set[int] | None:
        """The instructions of a function that no check stands before. None if it has no check.

        Once too much code has been read, a function that may come by an answer gets the benefit of the doubt.
        """
        if start not in self.aware:
            return None
        if start not in self._readings and self._budget > 0:
            self._read(start)
        return self._readings[start].unguarded if start in self._readings else set()

    def is_unread(self, start: int) -> bool:
        return start in self.aware and start not in self._readings

    def unguarded_callees(self, start: int) -> set[Callee]:
        calls, sites = self._library.calls, self.unguarded_sites(start)
        if sites is None:
            return calls.callees.get(start, set())
        return {callee for site, callee in calls.calls_in(self._layout.function_at(start)) if site in sites}

    def known_unguarded_callees(self, start: int) -> set[Callee]:
        """Empty for a function that has not been read."""
        return self.unguarded_callees(start) if start in self._readings else set()

    def tests_of_arguments(self, start: int) -> set[int] | None:
        """The branches of a function that depend on what it is handed. None once too much code has been read."""
        if start not in self._tests_of_arguments and self._budget_for_arguments > 0:
            self._budget_for_arguments -= len(self._layout.function_at(start))
            reading = read_answers(self._image, self._library.function(start), self, given=None)
            self._tests_of_arguments[start] = reading.checks
        return self._tests_of_arguments.get(start)

    def choosers(self) -> list[int]:
        """The aware functions, but for those that have been read and make no choice."""
        return [start for start in self.aware if start not in self._readings or self._readings[start].chooses]

    def summary_of(self, callee: Callee, caller: int) -> Summary:
        if caller in self._file_readers or (caller in self._probers and callee in queries.PROBE_RETURNS):
            return Summary(returns_it=True)
        return self._summaries.get(callee, Summary())

    def _read(self, start: int) -> Reading:
        self._budget -= len(self._layout.function_at(start))
        function = self._library.function(start)
        self._readings[start] = read_answers(self._image, function, self, self._given.get(start, set()))
        return self._readings[start]

    def _hidden_behind(self, start: int) -> list[int]:
        """Where no table describes the code, a function that only a pointer leads to seems a part of the one before."""
        if self._layout.is_described(start) or len(self._layout.function_at(start)) > _LONGEST_SEARCHED_GAP:
            return []
        function = self._library.function(start)
        unreached = (each for site, each in function.graph.operations.items() if site not in function.successors)
        return [each.address for each in unreached if not each.is_padding()][:1]

    def _make_aware(self, starts: set[int] | list[int], steps: int) -> None:
        for start in set(starts) - self._outline_atomics if steps <= _MOST_STEPS else ():
            self.aware[start] = steps_here = min(steps, self.aware.get(start, steps))
            self._readings.pop(start, None)
            size = len(self._layout.function_at(start))
            if steps_here <= _STEPS_THROUGH_ANY or size <= _SHORT_FUNCTION_BYTES:
                heappush(self._pending, (steps_here, size, start))

    def _learn_from(self, start: int, reading: Reading) -> None:
        steps = self.aware[start] + 1
        has_many_callers = len(self._callers.get(start, ())) > _MOST_CALLERS_WHEN_FAR
        is_accessor = not self._library.calls.callees.get(start)
        if steps <= _STEPS_THROUGH_ANY + 2 or is_accessor or not has_many_callers:
            known = self._summaries.get(start, Summary())
            # In a longer function, a branch to an abort is more often an assertion that the answer has strayed into.
            is_short = len(self._layout.function_at(start)) <= _SHORT_FUNCTION_BYTES
            refuses = known.refuses or (reading.refuses and is_short)
            learnt = Summary(known.returns_it or reading.returns_it, known.fills | reading.fills, refuses=refuses)
            self._summarize(start, learnt, steps)
        if not reading.flags <= self.flags:
            self.flags |= reading.flags
            self._make_aware(self._users_of(reading.flag_bases, reading.flags) - {start}, steps)
        for callee, registers in reading.passes.items():
            is_near = steps <= _STEPS_THROUGH_ANY + 1 and len(self._callers[callee]) <= _MOST_CALLERS_WHEN_PASSED
            if is_near and not registers <= self._given.setdefault(callee, set()):
                self._given[callee] |= registers
                self._make_aware([callee], steps)

    def _users_of(self, bases: set[int], flags: set[int]) -> set[int]:
        objects = {align_down(flag, 4) - back for flag in flags for back in range(0, OBJECT_BYTES, 4)}
        return self._library.references.functions_using(bases, flags | objects)

    def _summarize(self, callee: Callee, summary: Summary, steps: int) -> None:
        if summary != self._summaries.get(callee, Summary()):
            self._summaries[callee] = summary
            self._make_aware(self._callers.get(callee, []), steps)

    def _begin_at_queries(self) -> None:
        image = self._image
        self._make_aware({self._layout.function_at(site).start for site in self._library.scan.cpu_queries}, 0)
        for start in self._library.calls.resolvers:
            # On ARM, the loader passes a resolver the answer.
            self._given[start] = set(CONVENTIONS[image.arch].arguments[:2]) if image.arch in ("arm", "arm64") else set()
        for reader in queries.auxv_readers(image):
            self._summaries[reader] = Summary(takes_auxv_key=True)
            self._make_aware(self._callers.get(reader, []), 0)
        self._make_aware(self._file_readers | self._probers, 0)
        for place in queries.runtime_flags(image):
            self._add_flags(place)

    def _begin_at_imports(self, checks_of: "Callable[[Library], Checks | None]") -> None:
        library = self._library
        for name in [callee for callee in self._callers if isinstance(callee, str) and callee not in self._summaries]:
            if (found := library.imported(name)) and (other := checks_of(found[0])):
                summary = other._summaries.get(code_address(self._image, found[1].address), Summary())
                self._summarize(name, summary, 1)
            elif queries.is_named_like_query(name):
                self._summarize(name, Summary(returns_it=True), 0)
        for slot, name in self._image.imported_slots().items():
            found = library.imported(name)
            other = checks_of(found[0]) if found else None
            is_flag = found is not None and other is not None and other._is_flag(found[1])
            if name not in self._callers and (is_flag or queries.is_named_like_flag(name)):
                # What is loaded through an answer is one too, so the slot can stand for the variable.
                self._add_flags(range(slot, slot + self._image.word_size))

    def _is_flag(self, variable: Export) -> bool:
        """A large struct, such as the loader's settings, is used for too much else."""
        place = range(variable.address, variable.address + variable.size)
        return variable.size <= _LARGEST_FLAG_BYTES and not self.flags.isdisjoint(place)

    def _add_flags(self, place: range) -> None:
        self.flags.update(place)
        users = self._users_of({place.start}, set(place))
        self._has_flags_of_others |= bool(users)
        self._make_aware(users, 1)


class PackageChecks:
    """Those of each library of a package, worked out when they are first needed."""

    def __init__(self) -> None:
        self._known: dict[Library, Checks] = {}
        self._brief: dict[Library, Checks] = {}
        # Two libraries can need each other.
        self._begun: set[Library] = set()

    def of(self, library: Library, *, is_brief: bool = False) -> Checks:
        known = self._brief if is_brief and library not in self._known else self._known
        if library not in known:
            self._begun.add(library)
            known[library] = Checks(library, self._of_dependency, is_brief=is_brief)
            self._begun.remove(library)
        return known[library]

    def _of_dependency(self, library: Library) -> Checks | None:
        return None if library in self._begun else self.of(library, is_brief=library in self._brief)
