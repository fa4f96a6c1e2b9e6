"""Which functions of a library call which. A function is known by its start, and a tail call counts as a call."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from crashtriage.gate.layout import Layout
from crashtriage.gate.scan.result import Scan
from crashtriage.isa.calls import callee_of, code_address
from crashtriage.isa.operation import Flow

# The start of a function of this library, or the name of one that it imports.
Callee = int | str

# Four bytes on each side of a start. Before it: bx lr, a nop, pop with pc, or pop.w with pc. Or after it: push with lr.
_between_thumb_functions = re.compile(
    rb"(?s)..(?:\x70\x47|\x00\xbf|.\xbd)|\xbd\xe8.[\x80-\x9f]|....(?:.\xb5|\x2d\xe9.[\x40-\x5f])"
)


class CallGraph:
    """It is made from the scan alone, so it does not know on what conditions a call is made."""

    def __init__(self, layout: Layout, scan: Scan) -> None:
        self._layout = layout
        self._image = layout.image
        self._scan = scan
        self._stubs = self._image.stub_ranges()
        self._callee_by_target: dict[int, Callee | None] = {}
        self._cut_gaps_into_functions()
        self._starts = set(layout.edges)
        self.callees: dict[int, set[Callee]] = {}
        self.callers: dict[Callee, list[int]] = defaultdict(list)
        known = self._callee_by_target
        for start, targets in self._targets_by_function(self._layout.pieces()):
            callees = {known[target] if target in known else self.callee_at(target) for target in targets}
            self.callees[start] = {callee for callee in callees if callee is not None and callee != start}
            for callee in self.callees[start]:
                self.callers[callee].append(start)

    def function_at(self, address: int) -> range:
        """As the layout has it, now that the calls have shown where more functions begin."""
        return self._layout.function_at(address)

    def calls_in(self, function: range) -> Iterator[tuple[int, Callee]]:
        """Each site, and what it calls."""
        sites, targets = self._scan.branch_sites, self._scan.branch_targets
        for index in range(bisect_left(sites, function.start), bisect_left(sites, function.stop)):
            if targets[index] not in function and (callee := self.callee_at(targets[index])) is not None:
                yield sites[index], callee

    def callee_of(self, site: int, flow: Flow) -> Callee | None:
        target = flow.slot if flow.target is None else code_address(self._image, flow.target)
        if target is None:
            # The scan knows where a linker's thunk leads, which jumps through a register.
            return next((callee for _, callee in self.calls_in(range(site, site + 1))), None)
        return self.callee_at(target)

    def callee_at(self, target: int) -> Callee | None:
        """For a branch's target or slot. None for one that is chosen at run time, and for the middle of a function."""
        if target not in self._callee_by_target:
            self._callee_by_target[target] = self._resolve(target)
        return self._callee_by_target[target]

    def _resolve(self, target: int) -> Callee | None:
        image = self._image
        if target not in self._starts and not self._layout.holds(target):
            return self._in_slot(target)
        # Without section headers, nothing but its code tells a stub.
        if not self._stubs or any(target in stubs for stubs in self._stubs):
            name, address = callee_of(image, Flow(target=target))
            if address is None:
                return name
            if (target := code_address(image, address)) in self.resolvers:
                return None
        if target in self._starts:
            return target
        return self._layout.function_at(target).start if target in self._scan.called else None

    def _in_slot(self, slot: int) -> Callee | None:
        image = self._image
        if (named := image.slot_target(slot)) and named.address is None:
            return named.name
        target = image.pointer_at(slot) if image.is_slot(slot) else None
        return target if target in self._starts and target not in self.resolvers else None

    @cached_property
    def resolvers(self) -> set[int]:
        """The starts of the functions that choose an ifunc's code."""
        return {code_address(self._image, resolver) for resolver in self._image.resolvers()}

    def _targets_by_function(self, pieces: Iterable[tuple[int, int]]) -> Iterator[tuple[int, list[int]]]:
        """Of the branches that leave each. The pieces must be in order."""
        sites, targets, low = self._scan.branch_sites, self._scan.branch_targets, 0
        in_stubs = {edge for stubs in self._stubs for edge in self._layout.edges_in(stubs)}
        for start, end in pieces:
            if low < len(sites) and sites[low] < start:
                low = bisect_left(sites, start, low)
            if low < len(sites) and sites[low] < end and start not in in_stubs:
                high = bisect_left(sites, end, low, min(low + end - start, len(sites)))
                yield start, [target for target in set(targets[low:high]) if not start <= target < end]
                low = high

    def _cut_gaps_into_functions(self) -> None:
        """Where no table describes the code, a function begins wherever one is called, or jumped to from another."""
        layout = self._layout
        layout.add_starts([*self._scan.called, *layout.entries])
        jumped_to = [target for _, targets in self._targets_by_function(layout.gaps()) for target in targets]
        # Among 32-bit ARM code lie constants, some of which read as jumps.
        layout.add_starts(filter(self._may_begin_thumb_function, jumped_to) if self._image.arch == "arm" else jumped_to)

    def _may_begin_thumb_function(self, address: int) -> bool:
        return _between_thumb_functions.match(self._image.read(address - 4, 8)) is not None
