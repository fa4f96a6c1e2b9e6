"""One function's control flow: which of its instructions can run, and which run on every call."""

from collections.abc import Callable, Container, Mapping
from functools import cached_property, reduce
from itertools import pairwise

from crashtriage.gate.calls import Callee, CallGraph
from crashtriage.gate.layout import Layout
from crashtriage.isa.calls import code_address, never_returns
from crashtriage.isa.flow.graph import Graph

# Stands among the successors for a return to the caller.
EXIT = -1
_MOST_BYTES, _MOST_DECODINGS = 1 << 18, 3


class Function:
    """Instructions are known by their addresses. `returns` tells whether a callee ever does."""

    def __init__(self, layout: Layout, calls: CallGraph, start: int, returns: Callable[[Callee], bool]) -> None:
        self.start = start
        self._image = layout.image
        self._is_described = layout.is_described(start)
        self._bounds = range(start, min(layout.function_at(start).stop, start + _MOST_BYTES))
        self._calls = calls
        self._returns = returns
        self.graph = _decoded(layout, self._bounds)
        # By site, what it calls or leaves for.
        self.callees: dict[int, Callee] = {}
        # Of the instructions that can be reached from the start, which can run next after each.
        self.successors: dict[int, list[int]] = {}
        pending = [start] if start in self.graph.operations else []
        while pending:
            if (site := pending.pop()) != EXIT and site not in self.successors:
                self.successors[site] = self._following(site)
                pending += self.successors[site]

    @cached_property
    def unconditional(self) -> set[int]:
        """What runs on every call that returns. A path that ends in abort or a throw excuses nothing."""
        sure = [self.start]
        while (following := self.meeting_points.get(sure[-1], EXIT)) != EXIT:
            sure.append(following)
        return set(sure) - self.graph.predicated.keys()

    @cached_property
    def meeting_points(self) -> dict[int, int]:
        """For each instruction after which the function can still return, the next that lies on every way out.

        These are post-dominators, by the method of Cooper, Harvey and Kennedy.
        """
        order = self._towards_exit()
        rank = {site: index for index, site in enumerate(order)}
        points = {EXIT: EXIT}

        def meet(one: int, other: int) -> int:
            while one != other:
                one, other = (points[one], other) if rank[one] < rank[other] else (one, points[other])
            return one

        has_changed = True
        while has_changed:
            has_changed = False
            for site in reversed(order[:-1]):
                following = self.successors[site]
                point = following[0] if len(following) == 1 else reduce(meet, filter(points.__contains__, following))
                has_changed |= points.get(site) != point
                points[site] = point
        return points

    def _towards_exit(self) -> list[int]:
        """The instructions that lead to the exit, each before the one through which it was found."""
        predecessors: dict[int, list[int]] = {}
        for site, following in self.successors.items():
            for each in following:
                predecessors.setdefault(each, []).append(site)
        order, seen, path = [], {EXIT}, [EXIT]
        while path:
            if not (left := predecessors.get(path[-1])):
                order.append(path.pop())
            elif (site := left.pop()) not in seen:
                seen.add(site)
                path.append(site)
        return order

    def _following(self, site: int) -> list[int]:
        flow, following = self.graph.flows[site], self.graph.successors[site]
        if flow.is_return:
            return [*following, EXIT]
        if not (flow.is_call or flow.is_jump):
            # Assembly may run on into the next symbol. After a call, the end means that the callee does not return.
            return following or ([EXIT] if flow.falls_through else [])
        is_inside = flow.target is not None and code_address(self._image, flow.target) in self._bounds
        if is_inside:
            return following
        callee = self._calls.callee_of(site, flow)
        if callee is not None:
            self.callees[site] = callee
        if flow.is_call:
            may_end = following and site not in self.graph.predicated and self._may_begin_other_code(following[0])
            return [] if may_end and callee is not None and not self._returns(callee) else following
        if flow.target is None and not self._is_described and site not in self.graph.predicated:
            # What looks like the cases of a switch may be the next function.
            return [EXIT]
        if flow.target is None and following and site not in self.graph.predicated:
            return following
        return following if isinstance(callee, str) and never_returns(callee) else [*following, EXIT]

    def _may_begin_other_code(self, site: int) -> bool:
        """What follows a call that never returns is padding, or is there because something else leads to it."""
        return len(self.graph.predecessors[site]) > 1 or self.graph.operations[site].is_padding()


def _decoded(layout: Layout, code: range) -> Graph:
    """Code that jumps over data throws decoding out of step, so it is begun anew at the target of such a jump."""
    cuts, decoder = {code.start, code.stop}, layout.decoder_at(code.start)
    for _ in range(_MOST_DECODINGS):
        graph = Graph(layout.image, decoder, [range(*ends) for ends in pairwise(sorted(cuts))])
        flows = (graph.flows[site] for site in graph.reached)
        targets = {
            code_address(layout.image, flow.target) for flow in flows if flow.is_jump and flow.target is not None
        }
        if not (missed := {target for target in targets if target in code and target not in graph.operations} - cuts):
            break
        cuts |= missed
    return graph


def reached_from(start: int, successors: Mapping[int, list[int]], stops: Container[int] = ()) -> set[int]:
    reached, pending = set(), [start]
    while pending:
        if (site := pending.pop()) not in reached and site not in stops:
            reached.add(site)
            pending += successors.get(site, ())
    return reached
