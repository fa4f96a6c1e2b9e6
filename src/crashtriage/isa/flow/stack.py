"""Which registers point into a function's stack frame, and where it stores to that frame."""

from typing import NamedTuple

from crashtriage.isa.assignments import Cell, Sum
from crashtriage.isa.conventions import Convention
from crashtriage.isa.flow.graph import Graph

# After the stack is aligned or alloca has run, its distance from the entry is unknown. It then counts from far below.
_UNKNOWN_DISTANCE = 1 << 24
_WIDEST_STORE = 64

Offsets = dict[str, int]


class Slot(NamedTuple):
    """Bytes of the stack. `offset` counts from the stack pointer on entry."""

    offset: int
    size: int

    def overlaps(self, other: "Slot") -> bool:
        return self.offset < other.offset + other.size and other.offset < self.offset + self.size


class StackFrame:
    def __init__(self, graph: Graph, convention: Convention) -> None:
        self._graph = graph
        self._convention = convention
        # Before each instruction, the registers that point into the frame on every path to it.
        self._offsets: dict[int, Offsets] = {}
        self._spread(graph.entry, {convention.stack_pointer: 0})
        self._spread_to_landing_pads()
        self.stores: list[tuple[int, Slot]] = []
        # The calls, and the stores through other pointers.
        self.unknown_stores = list(graph.callees)
        # The offsets whose address is taken, so that those may write there.
        self.escapes: set[int] = set()
        for site in graph.sites:
            self._note_uses(site)

    def offset_of(self, value: Sum | None, site: int) -> int | None:
        """Where the sum points in the frame before that instruction, if it does."""
        return _offset(value, self._offsets.get(site, {}))

    def slot_of(self, cell: Cell, site: int) -> Slot | None:
        offset = self.offset_of(cell.address, site)
        return None if offset is None else Slot(offset, cell.size or _WIDEST_STORE)

    def _spread(self, start: int, offsets: Offsets) -> None:
        stack_pointer = self._convention.stack_pointer
        pending = [(start, offsets)] if start in self._graph.operations else []
        while pending:
            site, offsets = pending.pop()
            if (known := self._offsets.get(site)) is not None:
                # Paths differ on the stack pointer only where one of them goes on from a call that does not return.
                offsets = {name: at for name, at in known.items() if name == stack_pointer or offsets.get(name) == at}
                if len(offsets) == len(known):
                    continue
            self._offsets[site] = offsets
            after = self._after(site, offsets)
            pending += [(successor, after) for successor in reversed(self._graph.successors[site])]

    def _spread_to_landing_pads(self) -> None:
        """No branch leads to the code that handles an exception. It runs with the frame that the calls have."""
        graph, convention = self._graph, self._convention
        at_call = next((self._offsets[site] for site in reversed(graph.callees) if site in self._offsets), {})
        kept = (convention.stack_pointer, *convention.frame_pointers)
        for site in graph.sites:
            if site not in self._offsets and not graph.predecessors[site] and not graph.operations[site].is_padding():
                self._spread(site, {name: at for name, at in at_call.items() if name in kept})

    def _after(self, site: int, before: Offsets) -> Offsets:
        graph, stack_pointer = self._graph, self._convention.stack_pointer
        if site in graph.callees:
            before = {name: at for name, at in before.items() if name not in self._convention.scratch}
        after = before
        for target, source in graph.assignments(site):
            offset = _offset(source, before) if isinstance(source, Sum) else None
            if not isinstance(target, str) or (offset is None and target not in before):
                continue
            after = {name: at for name, at in after.items() if name != target}
            if target == stack_pointer:
                # What goes on after a conditional return has not popped its registers.
                is_skipped = site in graph.predicated and graph.flows[site].is_return
                far_below = before.get(target, 0) - _UNKNOWN_DISTANCE
                after[target] = before.get(target, 0) if is_skipped else far_below if offset is None else offset
            elif offset is not None and site not in graph.predicated:
                after[target] = offset
        return after

    def _note_uses(self, site: int) -> None:
        offsets, convention = self._offsets.get(site, {}), self._convention
        if site in self._graph.callees:
            self.escapes.update(at for name, at in offsets.items() if name in convention.scratch)
        for target, source in self._graph.assignments(site):
            if isinstance(target, Cell):
                if slot := self.slot_of(target, site):
                    self.stores.append((site, slot))
                else:
                    self.unknown_stores.append(site)
                if isinstance(source, Sum) and (stored := _offset(source, offsets)) is not None:
                    self.escapes.add(stored)


def _offset(value: Sum | None, offsets: Offsets) -> int | None:
    if not value or len(value.terms) != 1 or value.product or value.loaded:
        return None
    name, factor = value.terms[0]
    return offsets[name] + value.constant if factor == 1 and name in offsets else None
