"""Follows direct calls from the constructors and entry points of a package to the instructions that a CPU lacks."""

from collections import defaultdict
from functools import cached_property

from crashtriage.gate.calls import Callee
from crashtriage.gate.entries import Entry
from crashtriage.gate.guards.probes import NEED_THE_KERNEL, guard_by_shape
from crashtriage.gate.lacking import COMMON_SHARE
from crashtriage.gate.library import Library, Node, node_of
from crashtriage.gate.subject import Subject

# Once the package is sure to fail, only this much more code is decoded. Any call in the rest is taken to be reachable.
_MOST_DECODED_BYTES = 100_000


class StartUp:
    """`subjects` are all the libraries of a package that run on one CPU."""

    def __init__(self, subjects: list[Subject]) -> None:
        self._subjects = {subject.library: subject for subject in subjects if not subject.baseline_sibling}
        # By library, the functions from which unguarded calls lead to an unguarded instruction.
        self.leading: dict[Library, set[int]] = {subject.library: set() for subject in subjects}
        self._find_leading_functions()
        # By function, the instructions that run on every load; and those that can run at the start, or None for all.
        self.at_load: dict[Node, set[int]] = {}
        self.at_start: dict[Node, set[int] | None] = {}
        # How each function of those was first reached: from an entry, or from its caller. The nearest come first.
        self.reached_by: dict[Node, Entry | Node] = {}
        # The libraries in which such an instruction is one that the CPU lacks.
        self.failing: set[Library] = set()
        self._budget = 0
        roots = [
            (library, entry)
            for library in self._subjects
            if self.leading[library]
            for entry in library.entries
            if entry.start in self.leading[library]
        ]
        self._walk([(library, entry) for library, entry in roots if entry.is_at_load], is_sure=True)
        self._walk(roots, is_sure=False)

    def way_to(self, node: Node) -> tuple[Entry, list[Node]] | None:
        way = [node]
        while (before := self.reached_by.get(way[-1])) is not None:
            if isinstance(before, Entry):
                return before, way[::-1]
            way.append(before)
        return None

    def _walk(self, roots: list[tuple[Library, Entry]], *, is_sure: bool) -> None:
        """Breadth first, so that each way is a shortest one. With `is_sure`, only by what runs on every call."""
        self._budget = _MOST_DECODED_BYTES
        reached_by: dict[Node, Entry | Node] = {}
        for library, entry in roots:
            reached_by.setdefault((library, entry.start), entry)
        queue = list(reached_by)
        for node in queue:
            if is_sure and self._is_spent():
                break
            self.reached_by.setdefault(node, reached_by[node])
            for callee in self._visit(node, is_sure=is_sure, is_entry=isinstance(reached_by[node], Entry)):
                following = node_of(node[0], callee)
                if following and following[1] in self.leading[following[0]] and following not in reached_by:
                    reached_by[following] = node
                    queue.append(following)

    def _is_spent(self) -> bool:
        return bool(self.failing) and self._budget <= 0

    def _visit(self, node: Node, *, is_sure: bool, is_entry: bool) -> list[Callee]:
        """Notes which of its instructions run, and gives what those call."""
        library, start = node
        subject = self._subjects[library]
        sites = subject.checks.unguarded_sites(start)
        if self._is_spent():
            self.at_start[node] = sites
            if sites is None and start in subject.lacking.by_function and subject.lacking.share >= COMMON_SHARE:
                self.failing.add(library)
            return sorted(subject.checks.unguarded_callees(start), key=str)
        self._budget -= len(library.layout.function_at(start))
        function = library.function(start)
        sites = set(function.successors) if sites is None else sites
        if is_sure:
            sites = self.at_load[node] = sites & function.unconditional
        else:
            # An entry's arguments come from outside the package, which has not asked about the CPU on its behalf.
            is_sure_enough = is_entry or (library in self.failing and subject.lacking.share >= COMMON_SHARE)
            sites = self.at_start[node] = sites if is_sure_enough else sites - subject.dispatch.doubtful_sites(start)
        for extension, addresses in subject.lacking.by_function.get(start, {}).items():
            is_excused = extension.startswith(NEED_THE_KERNEL) or guard_by_shape(library, extension, addresses)
            if not is_excused and not sites.isdisjoint(addresses):
                self.failing.add(library)
        return [callee for site, callee in sorted(function.callees.items()) if site in sites]

    def _find_leading_functions(self) -> None:
        pending = []
        for library, subject in self._subjects.items():
            for start, lacking in subject.lacking.by_function.items():
                sites = subject.checks.unguarded_sites(start)
                if sites is None or any(not sites.isdisjoint(addresses) for addresses in lacking.values()):
                    self.leading[library].add(start)
                    pending.append((library, start))
        while pending:
            node = pending.pop()
            for library, callee in [node, *self._importers.get(node, ())]:
                checks, leading = self._subjects[library].checks, self.leading[library]
                for caller in library.calls.callers.get(callee, ()):
                    if caller not in leading and (
                        caller not in checks.aware or callee in checks.unguarded_callees(caller)
                    ):
                        leading.add(caller)
                        pending.append((library, caller))

    @cached_property
    def _importers(self) -> dict[Node | None, list[tuple[Library, Callee]]]:
        """By function, the other libraries that call it, each with its name for it."""
        importers: dict[Node | None, list[tuple[Library, Callee]]] = defaultdict(list)
        for library in self._subjects:
            if any(self._subjects[other].lacking.by_function for other in library.dependencies):
                for name in (callee for callee in library.calls.callers if isinstance(callee, str)):
                    importers[node_of(library, name)].append((library, name))
        return importers
