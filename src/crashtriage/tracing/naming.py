"""Finds the source's words for a value: a variable that holds it, or else the expression that produced it."""

import math
from collections.abc import Iterator, Sequence

from crashtriage.binaries.demangle import demangle
from crashtriage.binaries.source import Function, Method, Type
from crashtriage.isa.assignments import Cell, Sum, just
from crashtriage.isa.flow.tracer import Step, Tracer
from crashtriage.isa.flow.values import (
    IMAGE,
    Computed,
    Imported,
    Loaded,
    Merged,
    Part,
    Place,
    Returned,
    Value,
    value_of,
)
from crashtriage.names import bare_name
from crashtriage.tracing import containers
from crashtriage.tracing.bindings import Binding, Variables
from crashtriage.tracing.members import Index, Wanted, part_at
from crashtriage.tracing.names import Name, Scope, Standing
from crashtriage.tracing.outside import Outside
from crashtriage.tracing.readings import Reading, are_rivals, is_plausible, may_be_base, merit

# How many loads back a name is followed. A longer expression would not be read.
_DEEPEST = 6


class Namer:
    """Names values as they are seen from the instruction `origin`. Without a function, only symbols give names."""

    def __init__(self, tracer: Tracer, function: Function | None, origin: int) -> None:
        self._tracer = tracer
        self._image = tracer.graph.image
        self._function = function
        self._origin = origin
        self._variables = Variables(function, tracer, origin) if function else None
        self.outside = Outside(tracer.graph, function, origin)
        self._names: dict[Part, Name | None] = {}
        self._depth = 0

    def bindings(self, site: int) -> list[Binding]:
        return self._variables.at(site) if self._variables else []

    def reading(
        self, operand: Sum | Cell, site: int, size: int | None = None, class_name: str | None = None
    ) -> Reading | None:
        """For an operand that is used as an address. `size` and `class_name` say what is wanted there."""
        address, trail = self._tracer.evaluated(operand, site), self._tracer.trail(operand, site)
        wanted = Wanted(0, (), size, class_name)
        direct = self._best(address, site, trail, wanted)
        if direct and direct.pointer.standing <= Standing.DERIVED:
            return direct
        from_start = self._from_start_of_loop(address)
        walked = self._best(from_start, site, trail, wanted) if from_start else None
        return min(filter(None, (direct, walked)), key=lambda each: each.pointer.standing, default=None)

    def produced(self, part: Part) -> Name | None:
        """The expression that gave the value, whichever variables hold it now."""
        if part not in self._names and self._depth < _DEEPEST:
            # Around a loop, a value depends on itself.
            self._names[part] = None
            self._depth += 1
            try:
                name = self._produced(part)
            finally:
                self._depth -= 1
            self._names[part] = name and name._replace(standing=max(name.standing, Standing.DERIVED))
        return self._names.get(part)

    def callee(self, site: int) -> tuple[Name, str] | None:
        """What the call there calls: the expression before its brackets with the type of its result, and its name."""
        called = self._tracer.graph.callees[site]
        if called.name:
            name = bare_name(demangle(called.name))
            result = self.outside.result(called.name, called.address)
            return Name(self.outside.unqualified(name), result, Scope(self._origin)), name
        destination = None if called.address else self._tracer.graph.operations[site].destination()
        if not destination:
            return None
        if virtual := self.virtual_call(self._tracer.evaluated(destination, site)):
            table, method = virtual
            text = table.text.removesuffix("__vptr") + method.name.rpartition("::")[2]
            return Name(text, method.result, table.scope, table.standing), bare_name(method.name)
        reading = self.reading(destination, site)
        function = reading and reading.pointer.pointee
        if not reading or reading.rest != Value() or not function or function.kind != "function":
            return None
        return reading.pointer._replace(text=reading.pointer.operand, type=function.target), reading.pointer.text

    def virtual_call(self, destination: Value) -> tuple[Name, Method] | None:
        """The vtable's pointer and the method, if the value was read from a vtable."""
        loaded = destination.only_part
        if not isinstance(loaded, Loaded) or not loaded.cell.address:
            return None
        slot = self._tracer.evaluated(loaded.cell.address, loaded.site)
        table = self.produced(slot.only_part) if slot.only_part else None
        if not table or table.role != "vtable" or not table.type:
            return None
        method = table.type.virtual_method(slot.constant // self._image.word_size)
        return (table, method) if method else None

    def _best(self, address: Value, site: int, trail: list[Step], wanted: Wanted) -> Reading | None:
        bindings = self._bindings_for(site, trail)
        places: list[Place | None] = [place for place, _ in trail]
        # What the registers that the instruction names hold, before it adds its own offset.
        direct = [self._tracer.held(*step) for step in trail if step[1] == site]
        ranked = []
        # Of two variables alike in all else, the one that is declared later is more often the one that is used.
        for order, binding in enumerate([*bindings, *self._produced_addends(address)]):
            is_on_trail = binding.place in places
            if not may_be_base(binding, address, is_on_trail):
                continue
            reading = self._read(binding, address, site, bindings, wanted)
            is_direct = binding.value in direct
            if reading.target or is_plausible(reading, is_direct):
                position = places.index(binding.place) if is_on_trail else len(places)
                ranked.append(((*merit(reading, is_direct), position, -order), reading))
        readings = [reading for _, reading in sorted(ranked, key=lambda pair: pair[0])]
        if not readings or any(are_rivals(readings[0], other) for other in readings[1:]):
            return None
        return readings[0] if readings[0].target else self._with_cast(readings, address, site, bindings, wanted)

    def _bindings_for(self, site: int, trail: list[Step]) -> list[Binding]:
        """A variable may get its location only after the load that it is used in has been moved up."""
        if not self._variables:
            return []
        later = self._variables.at(self._origin) if site in self._tracer.graph.dominators(self._origin)[:-1] else []
        return [*later, *self._variables.at(site), *self._variables.along(trail)]

    def _produced_addends(self, address: Value) -> Iterator[Binding]:
        # A set's order differs from run to run, but two that are both pointers are rivals in any order.
        for part in address.addends:
            if part == IMAGE:
                yield from self.outside.variable_at(address.constant)
            elif (name := self.produced(part)) and (name.type or len(address.addends) == 1):
                yield Binding(name, value_of(part))

    def _read(self, binding: Binding, address: Value, site: int, bindings: list[Binding], wanted: Wanted) -> Reading:
        rest = address.minus(binding.value)
        offset, indexes, index = rest.constant, tuple(Index(factor) for _, factor in rest.terms), None
        if len(rest.terms) == 1:
            ((part, factor),) = rest.terms
            if index := self._number(part, bindings):
                offset, indexes = offset - index.value.constant * factor, (Index(factor, index.name.text),)
        target = part_at(binding.name, wanted._replace(offset=offset, indexes=indexes))
        return Reading(binding.name, binding.value, rest, target, index)

    def _number(self, part: Part, bindings: list[Binding]) -> Binding | None:
        """The integer that is this part, or that differs from it by a constant."""
        holders = [each for each in reversed(bindings) if each.value.only_part == part and _is_number(each.name)]
        if (name := self.produced(part)) and _is_number(name):
            holders.append(Binding(name, value_of(part)))
        holders = [each for each in holders if each.name.standing <= Standing.INLINED_THIS]
        return min(holders, key=lambda each: (abs(each.value.constant), each.name.standing), default=None)

    def _with_cast(
        self, readings: Sequence[Reading], address: Value, site: int, bindings: list[Binding], wanted: Wanted
    ) -> Reading:
        """The best name may be a `void *` or a base class, while a worse one of the same value has the real type."""
        best = readings[0]
        equals = (each for each in readings if each.value == best.value and each.pointer.role == "data")
        fitting = next((each for each in equals if each.target), None)
        if fitting and wanted.size:
            return fitting  # Casts in the middle of an expression would pile up.
        typed = fitting.pointer.type if fitting and fitting.pointer.standing < Standing.LIBRARY else None
        if not typed or typed.kind != "pointer" or best.pointer.role != "data" or best.pointer.is_object:
            return best
        cast = best.pointer._replace(text=f"(({typed.spelling}){best.pointer.text})", type=typed)
        return best._replace(target=self._read(Binding(cast, best.value), address, site, bindings, wanted).target)

    def _from_start_of_loop(self, address: Value) -> Value | None:
        """A compiler walks an array with a pointer of its own. This gives its start, plus some number of steps."""
        walker = address.addends[0] if len(address.addends) == 1 else None
        if not isinstance(walker, Merged):
            return None
        values = self._tracer.alternatives(walker)
        steps = [value.minus(value_of(walker)) for value in values if value.has(walker)]
        starts = [value for value in values if not value.has(walker)]
        if not steps or len(starts) != 1:
            return None
        stride = math.gcd(*(1 if step.terms else step.constant for step in steps))
        turns = value_of(Computed("turns", min(walker.sites)))
        return address.minus(value_of(walker)).plus(starts[0]).plus(turns, stride)

    def _produced(self, part: Part) -> Name | None:
        match part:
            case Loaded(site, Cell(Sum() as address, int(size))):
                reading = self.reading(address, site, size)
                return reading and (reading.target or _untyped_global(reading))
            case Returned(site):
                return self._returned(site)
            case Imported(symbol):
                return self.outside.variable(symbol, None)
            case Merged():
                return self._agreed(part)
        return None

    def _returned(self, site: int) -> Name | None:
        if not self._function or not (called := self.callee(site)):
            return None
        result, function = called
        if containers.is_accessor(function) and (accessed := self._accessed(site, function, result.type)):
            return accessed
        return result._replace(text=f"{result.text}(...)") if result.type or self.outside.is_result(site) else None

    def _accessed(self, site: int, accessor: str, kind: Type | None) -> Name | None:
        this, argument = self._tracer.convention.arguments[:2]
        owner = self.reading(just(this), site)
        if not owner or not owner.target or not owner.target.container:
            return None
        index = self._tracer.held(argument, site)
        named = self._number(index.only_part, self.bindings(site)) if index.only_part else None
        constant = None if index.terms else str(index.constant)
        text = named.name.text if named and named.value == index else constant
        result = owner.target._replace(type=kind, role="data", standing=owner.pointer.standing)
        return containers.accessed_by(accessor, owner.target.container, text, result)

    def _agreed(self, merged: Merged) -> Name | None:
        """The name that the values of all the paths have."""
        values = self._tracer.alternatives(merged)
        names = [self.produced(value.only_part) if value.only_part and not value.constant else None for value in values]
        inside = [name for name in names if name and name.role == "inside" and name.standing == Standing.INSIDE]
        if inside and all(name in inside or not name or name.standing > Standing.INSIDE for name in names):
            # A walk through a container's nodes begins at the container, and goes on by the library's variables.
            names = list(inside) if all(isinstance(value.only_part, Loaded) for value in values) else names
        first = names[0] if names else None
        agree = first and all(name and (name.text, name.role) == (first.text, first.role) for name in names)
        return first if agree else None


def _untyped_global(reading: Reading) -> Name | None:
    """Without a type, a symbol names its variable's first word."""
    pointer = reading.pointer
    is_whole = pointer.role == "storage" and not pointer.type and reading.rest == Value()
    return pointer._replace(role="data") if is_whole else None


def _is_number(name: Name) -> bool:
    return name.role == "data" and name.type is not None and name.type.kind == "scalar"
