"""Follows a register back through moves, arithmetic, spills and calls, along all the paths that reach it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

from crashtriage.integers import signed
from crashtriage.isa.assignments import Cell, Sum, just
from crashtriage.isa.conventions import Convention
from crashtriage.isa.flow.graph import Graph
from crashtriage.isa.flow.outlined import is_outlined
from crashtriage.isa.flow.stack import Slot, StackFrame
from crashtriage.isa.flow.values import (
    IMAGE,
    STACK,
    Computed,
    Imported,
    Incoming,
    Loaded,
    Merged,
    Place,
    Returned,
    Value,
    value_of,
)

# These stand among the sites of assignments, for the function's entry and for that of an exception's handler.
_ENTRY, _LANDING = -1, -2
_DEEPEST = 60
_LONGEST_TRAIL = 24
_MOST_COPIES = 200
_MOST_PATHS_COMPARED = 8
# How far above an address that is taken a callee may write, where the size of the object there is not known.
_LARGEST_UNKNOWN_OBJECT = 128
_RETURN_FIRST_ARGUMENT = frozenset("memcpy memmove memset strcpy strncpy strcat strncat".split())

Step = tuple[Place, int]


class Tracer:
    """Each question is about the moment before an instruction runs."""

    def __init__(self, graph: Graph, convention: Convention) -> None:
        self.graph = graph
        self.convention = convention
        self.frame = StackFrame(graph, convention)
        self._objects: Sequence[Slot] = ()
        self._held: dict[Step, Value] = {}
        self._merges: dict[Merged, Value] = {}
        self._assigners: dict[Step, frozenset[int]] = {}
        self._depth = 0
        self._writers: dict[Place, list[int]] = defaultdict(list)
        for site in graph.sites:
            targets = {target for target, _ in graph.assignments(site) if isinstance(target, str)}
            for target in targets.union(self._changed_by_call(site)) if site in graph.callees else targets:
                self._writers[target].append(site)

    def declare_objects(self, objects: Sequence[Slot]) -> None:
        """Gives the variables on the stack, which bound what a callee can write to. Call it before any question."""
        self._objects = objects

    def held(self, place: Place, site: int) -> Value:
        if isinstance(place, str) and (offset := self.frame.offset_of(just(place), site)) is not None:
            return value_of(STACK, offset)
        if (place, site) not in self._held:
            if self._depth > _DEEPEST:
                return value_of(Computed(place, site))
            self._depth += 1
            try:
                self._held[place, site] = self._merged(place, self._sites_assigning(place, site))
            finally:
                self._depth -= 1
        return self._held[place, site]

    def evaluated(self, source: Sum | Cell, site: int) -> Value:
        """The value of an instruction's operand."""
        if isinstance(source, Cell):
            return self._loaded(source, site)
        total = value_of(IMAGE, source.constant) if source.is_address else Value(constant=source.constant)
        for register, factor in source.terms:
            total = total.plus(self.held(register, site), factor)
        if source.loaded:
            total = total.plus(self._loaded(source.loaded[0], site), source.loaded[1])
        if source.product:
            left, right = sorted((self.held(name, site) for name in source.product), key=lambda each: len(each.terms))
            total = total.plus(value_of(Computed("", site))) if left.terms else total.plus(right, left.constant)
        return self._normal(total)

    def alternatives(self, merged: Merged) -> list[Value]:
        """The different values that meet there. Empty if they are many, or the paths are not known."""
        origins = self._origins(merged)
        if len(origins) > _MOST_PATHS_COMPARED:
            return []
        return list(dict.fromkeys(self._assigned(place, site) for place, site in origins))

    def trail(self, source: Sum | Cell, site: int) -> list[Step]:
        """The places that an operand's value was taken from, the latest first, each with the site that read it."""
        steps = list(self._inputs(source, site))
        for place, read_at in steps:
            sites = self._sites_assigning(place, read_at)
            if len(steps) < _LONGEST_TRAIL and len(sites) == 1:
                (assigned_at,) = sites
                steps += self._inputs(self._source(place, assigned_at), assigned_at)
        return steps

    def _inputs(self, source: Sum | Cell | None, site: int) -> Iterator[Step]:
        if isinstance(source, Sum):
            yield from ((name, site) for name, _ in source.terms if self.frame.offset_of(just(name), site) is None)
            source = source.loaded and source.loaded[0]
        if source and (slot := self.frame.slot_of(source, site)):
            yield slot, site

    def _normal(self, value: Value) -> Value:
        """A program that is not position-independent writes its addresses as plain numbers."""
        image = self.graph.image
        value = value._replace(constant=signed(value.constant, 8 * image.word_size))
        is_address = image.is_fixed and image.segments and value.constant >= max(image.segments[0].address, 1 << 16)
        return value.plus(value_of(IMAGE)) if is_address and not value.has(IMAGE) and not value.has(STACK) else value

    def _loaded(self, cell: Cell, site: int) -> Value:
        if slot := self.frame.slot_of(cell, site):
            return self.held(slot, site)
        image = self.graph.image
        address = self.evaluated(cell.address, site) if cell.address else Value()
        if address.only_part == IMAGE and cell.size == image.word_size:
            if image.is_slot(address.constant):
                target = image.slot_target(address.constant)
                if target and target.address is None:
                    return value_of(Imported(target.name))
                return value_of(IMAGE, target.address or 0 if target else image.pointer_at(address.constant))
            if image.arch == "arm" and image.holds_code_at(address.constant):
                # A constant from the pool behind the function.
                return self._normal(Value(constant=image.pointer_at(address.constant)))
        return value_of(Loaded(site, cell))

    def _merged(self, place: Place, sites: frozenset[int]) -> Value:
        if len(sites) == 1:
            return self._assigned(place, *sites)
        merged = Merged(place, sites)
        if merged not in self._merges:
            # Around a loop, a value depends on itself.
            self._merges[merged] = value_of(merged)
            origins = self._origins(merged)
            values = (self._assigned(*origin) for origin in origins)
            first = next(values, None) if len(origins) <= _MOST_PATHS_COMPARED else None
            if first and all(value == first for value in values):
                self._merges[merged] = first
        return self._merges[merged]

    def _origins(self, merged: Merged) -> list[Step]:
        """The assignments that produce the values which meet there. One that only copies is looked through."""
        pending = [(merged.place, site) for site in sorted(merged.sites)]
        seen, origins = set(pending), []
        for place, site in pending:
            source = self._source(place, site)
            copied = self.frame.slot_of(source, site) if isinstance(source, Cell) else source and source.register
            is_copy = copied and self.frame.offset_of(source if isinstance(source, Sum) else None, site) is None
            if not copied or not is_copy or len(pending) > _MOST_COPIES:
                origins.append((place, site))
                continue
            earlier = [(copied, each) for each in sorted(self._sites_assigning(copied, site))]
            pending += [step for step in earlier if step not in seen]
            seen.update(earlier)
        return origins

    def _assigned(self, place: Place, site: int) -> Value:
        """What the place holds after the instruction at that site has written to it."""
        if site == _ENTRY:
            return value_of(Incoming(place))
        if (source := self._source(place, site)) is not None:
            return self.evaluated(source, site)
        called = self.graph.callees.get(site)
        is_result = called and not is_outlined(called.name) and place == self.convention.results[0]
        return value_of(Returned(site) if is_result else Computed(place, site))

    def _source(self, place: Place, site: int) -> Sum | Cell | None:
        if site in self.graph.callees:
            hands_back = place == self.convention.results[0] and self.graph.callees[site].name in _RETURN_FIRST_ARGUMENT
            return just(self.convention.arguments[0]) if hands_back else None
        for target, source in self.graph.assignments(site) if site >= 0 else ():
            if isinstance(target, Cell) and isinstance(place, Slot):
                stored = self.frame.slot_of(target, site)
                if stored and stored.offset == place.offset and place.size <= stored.size <= self.graph.image.word_size:
                    return source
            elif target == place:
                return source
        return None

    def _changed_by_call(self, site: int) -> Sequence[str] | frozenset[str]:
        """gcc keeps values in the scratch registers across a call, if it has seen that the callee leaves them alone."""
        return self.convention.results if self.graph.callees[site].address else self.convention.scratch

    def _sites_assigning(self, place: Place, site: int) -> frozenset[int]:
        """The last assignment to the place on each path to the site."""
        if (place, site) not in self._assigners:
            self._assigners[place, site] = frozenset(self._search_back(place, site))
        return self._assigners[place, site]

    def _search_back(self, place: Place, site: int) -> set[int]:
        graph, writers = self.graph, self._sites_writing(place)
        found: set[int] = set()
        # Each is a block's start, and how many of the writers lie before the point that is searched back from.
        pending, entered = [(graph.block_start(site), bisect_left(writers, site))], set()
        while pending:
            start, count = pending.pop()
            while count and (writer := writers[count - 1]) >= start:
                found.add(writer)
                if graph.runs_whenever(writer, site):
                    break
                count -= 1
            else:
                if start == graph.entry:
                    found.add(_ENTRY)
                elif not graph.predecessors[start] and site not in graph.reached:
                    found.add(_LANDING)
                before = [each for each in graph.predecessors[start] if each not in entered]
                entered.update(before)
                pending += [(graph.block_start(each), bisect_right(writers, each)) for each in before]
        return {each for each in found if not self._is_dead_end(place, each)} or found

    def _is_dead_end(self, place: Place, site: int) -> bool:
        """No compiler uses a register that a call has spoilt, or one that is popped only in order to return."""
        if site in self.graph.callees:
            is_spoilt = place in self.convention.scratch and place not in self.convention.results
            return is_spoilt and not self.graph.callees[site].address
        return site >= 0 and self.graph.flows[site].is_return

    def _sites_writing(self, place: Place) -> list[int]:
        if isinstance(place, Slot) and place not in self._writers:
            stores = {site for site, slot in self.frame.stores if slot.overlaps(place)}
            self._writers[place] = sorted(
                stores.union(self.frame.unknown_stores) if self._is_exposed(place) else stores
            )
        return self._writers[place]

    def _is_exposed(self, slot: Slot) -> bool:
        """Whether a callee or another pointer may have the slot's address."""
        escapes = [Slot(offset, 1) for offset in self.frame.escapes]
        if holders := [known for known in self._objects if known.overlaps(slot)]:
            return any(escape.overlaps(holder) for escape in escapes for holder in holders)
        below = [escape for escape in escapes if 0 <= slot.offset - escape.offset < _LARGEST_UNKNOWN_OBJECT]
        return any(not any(escape.overlaps(known) for known in self._objects) for escape in below)
