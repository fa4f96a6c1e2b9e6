"""All of a function's instructions, and which can run after which."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from crashtriage.binaries.image import Image
from crashtriage.isa.assignments import Assignment, Cell, Sum
from crashtriage.isa.calls import Callee, callee_of, code_address, never_returns
from crashtriage.isa.decoder import Decoder
from crashtriage.isa.flow.outlined import side_effects
from crashtriage.isa.operation import Flow, Operation

# How far before an indirect jump the look-up in a table is expected.
_TABLE_LOOKUP_INSTRUCTIONS = 8


class Graph:
    """Instructions are known by their addresses. The first of `ranges` begins with the entry.

    A switch's table is not read. Instead, each jump through a table leads to all the code that nothing else leads to.
    """

    def __init__(self, image: Image, decoder: Decoder, ranges: Sequence[range]) -> None:
        self.image = image
        self._decoder = decoder
        self.entry = ranges[0].start
        self.operations: dict[int, Operation] = {}
        self.flows: dict[int, Flow] = {}
        # Those that have a condition of their own, as 32-bit ARM allows, each with that condition.
        self.predicated: dict[int, int] = {}
        self.callees: dict[int, Callee] = {}
        self._assignments: dict[int, list[Assignment]] = {}
        # Half of the instructions of a function repeat others.
        self._assignments_by_text: dict[str, list[Assignment]] = {}
        self._callee_by_flow: dict[Flow, Callee] = {}
        self._side_effects: dict[Flow, list[Assignment]] = {}
        self._dominators: dict[int, list[int]] = {}
        for code in sorted(ranges, key=lambda code: code.start):
            self._decode(code)
        self.sites = list(self.operations)
        self.successors = {site: self._following(site) for site in self.sites}
        self.reached = self._join_switches()
        self.predecessors: dict[int, list[int]] = defaultdict(list)
        for site in self.sites:
            if site in self.reached or not self.operations[site].is_padding():
                for successor in self.successors[site]:
                    self.predecessors[successor].append(site)

    def assignments(self, site: int) -> list[Assignment]:
        """For a call, only what the callee writes against the convention, and with no sources."""
        if site not in self._assignments:
            flow, operation = self.flows[site], self.operations[site]
            if flow.is_call or flow.is_jump:
                self._assignments[site] = self._side_effects.get(flow, [])
            elif operation.may_depend_on_address() or operation.text not in self._assignments_by_text:
                self._assignments[site] = self._assignments_by_text[operation.text] = operation.assignments()
            else:
                self._assignments[site] = self._assignments_by_text[operation.text]
        return self._assignments[site]

    def site_holding(self, address: int) -> int | None:
        """The instruction that the address lies in."""
        index = bisect_right(self.sites, address)
        site = self.sites[index - 1] if index else None
        return site if site is not None and address < site + self.operations[site].size else None

    def dominators(self, site: int) -> list[int]:
        """The instructions that always run before this one, from the first on, and then itself."""
        if site not in self._dominators:
            start = self.entry if site in self.reached else self._start_of_run(site)
            self._dominators[site] = on_every_path(start, site, self.successors)
        return self._dominators[site]

    def runs_whenever(self, earlier: int, site: int) -> bool:
        """Whether an instruction that lies on the way to the site is sure to have run, if the site does."""
        if earlier not in self.predicated:
            return True
        if self.predicated[earlier] != self.predicated.get(site) or not self.block_start(site) <= earlier < site:
            return False
        between = self.sites[bisect_left(self.sites, earlier) : bisect_left(self.sites, site)]
        return all(each in self.predicated and not self.operations[each].sets_flags() for each in between)

    def block_start(self, site: int) -> int:
        """From there to the site, the instructions always run one after another."""
        return self._block_starts[bisect_right(self._block_starts, site) - 1]

    @cached_property
    def _block_starts(self) -> list[int]:
        pairs = zip([None, *self.sites], self.sites, strict=False)
        return [site for before, site in pairs if self.predecessors[site] != [before] or site == self.entry]

    def _start_of_run(self, site: int) -> int:
        """For code that only an exception leads to."""
        passed = {site}
        while len(before := self.predecessors[site]) == 1 and before[0] not in passed:
            site = before[0]
            passed.add(site)
        return site

    def _decode(self, code: range) -> None:
        decoder = self._decoder
        for operation in decoder.sweep(self.image.read(code.start, len(code)), code.start, self._is_data):
            site = operation.address
            self.operations[site], self.flows[site] = operation, operation.flow()
            self.predicated.update(decoder.made_conditional_by(operation, self.image.read))

    def _is_data(self, address: int) -> bool:
        return self.image.region_at(address) == "data"

    def _following(self, site: int) -> list[int]:
        flow, following = self.flows[site], []
        goes_on = flow.falls_through
        if flow.is_call:
            if flow not in self._callee_by_flow:
                self._callee_by_flow[flow] = callee = callee_of(self.image, flow)
                targets = (target for target, _ in side_effects(self.image, self._decoder, callee))
                self._side_effects[flow] = [Assignment(target) for target in targets if target != "sp"]
            self.callees[site] = self._callee_by_flow[flow]
            goes_on = not never_returns(self.callees[site].name)
        elif flow.is_jump and flow.target is not None:
            following.append(code_address(self.image, flow.target))
        if goes_on or site in self.predicated:
            following.append(site + self.operations[site].size)
        return [each for each in dict.fromkeys(following) if each in self.operations]

    def _join_switches(self) -> set[int]:
        """Adds the edges from jumps through tables, and gives all that can then be reached from the entry."""
        reached: set[int] = set()
        self._reach(self.entry, reached)
        switches = [site for index, site in enumerate(self.sites) if self._is_switch(index)]
        if reached.isdisjoint(switches):
            return reached
        cases = []
        for site in self.sites:
            if site not in reached and not self.operations[site].is_padding():
                cases.append(site)
                self._reach(site, reached)
        for site in switches:
            self.successors[site] = self.successors[site] + cases
        return reached

    def _reach(self, start: int, reached: set[int]) -> None:
        pending = [start] if start in self.operations else []
        while pending:
            if (site := pending.pop()) not in reached:
                reached.add(site)
                pending += self.successors[site]

    def _is_switch(self, index: int) -> bool:
        """An indirect jump that is a tail call has no index, since its target comes from a vtable or a variable."""
        flow = self.flows[self.sites[index]]
        if not flow.is_jump or flow.target is not None or flow.slot is not None:
            return False
        operation = self.operations[self.sites[index]]
        target = operation.destination()
        for site in reversed(self.sites[max(index - _TABLE_LOOKUP_INSTRUCTIONS, 0) : index]):
            if not isinstance(target, Sum) or not target.register:
                break
            target = next((source for name, source in self.assignments(site) if name == target.register), target)
        address = target.address if isinstance(target, Cell) else target
        return address is None or len(address.terms) > 1 or any(factor != 1 for _, factor in address.terms)

    def leading_to(self, site: int, stop: int | None = None) -> Iterator[int]:
        """The instructions from which the site can be reached, without going back past `stop`."""
        seen, pending = {stop}, list(self.predecessors[site])
        while pending:
            if (before := pending.pop()) not in seen:
                seen.add(before)
                pending += self.predecessors[before]
                yield before


def on_every_path(entry: int, goal: int, successors: Mapping[int, list[int]]) -> list[int]:
    """The places on every path from the entry to the goal, in their order. The entry alone, if there is no path.

    They all lie on any one such path, and they are the places on it that no detour from an earlier place jumps over.
    """
    path = _shortest_path(entry, goal, successors)
    position = {address: index for index, address in enumerate(path)}
    sure, seen, farthest = [], set(), 0
    for index, address in enumerate(path):
        if farthest <= index:
            sure.append(address)
        detour = list(successors.get(address, ()))
        while detour:
            step = detour.pop()
            if step in position:
                farthest = max(farthest, position[step])
            elif step not in seen:
                seen.add(step)
                detour += successors.get(step, ())
    return sure


def _shortest_path(entry: int, goal: int, successors: Mapping[int, list[int]]) -> list[int]:
    came_from, queue = {entry: entry}, [entry]
    for address in queue:
        if address == goal:
            break
        for step in successors.get(address, ()):
            if step not in came_from:
                came_from[step] = address
                queue.append(step)
    path = [goal] if goal in came_from else [entry]
    while path[-1] != entry:
        path.append(came_from[path[-1]])
    return path[::-1]
