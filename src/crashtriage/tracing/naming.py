"""Finds the source's words for a value: a variable that holds it, or else the expression that produced it."""

import math
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from crashtriage.binaries.demangle import demangle
from crashtriage.binaries.source import Function, Method, Type
from crashtriage.isa.assignments import Cell, Sum, just
from crashtriage.isa.calls import code_address
from crashtriage.isa.flow.tracer import Step, Tracer
from crashtriage.isa.flow.values import (
    IMAGE,
    STACK,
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
from crashtriage.names import bare_name, last_identifier
from crashtriage.tracing import containers
from crashtriage.tracing.bindings import Binding, Variables
from crashtriage.tracing.members import Index, Wanted, part_at
from crashtriage.tracing.names import Name, Scope, Standing

# How many loads back a name is followed. A longer expression would not be read.
_DEEPEST = 6
# After `*p++`, the access lies this far before the pointer at most.
_LARGEST_STEP = 16


class Reading(NamedTuple):
    """An address, as a named pointer and what is added to it."""

    pointer: Name
    value: Value
    rest: Value
    # What lies at the address, if the pointer's type tells.
    target: Name | None = None
    # The one thing in `rest` that is not constant, if it has a name.
    subscript: Binding | None = None


class Namer:
    """Names values as they are seen from the instruction `origin`. Without a function, only symbols give names."""

    def __init__(self, tracer: Tracer, function: Function | None, origin: int) -> None:
        self._tracer = tracer
        self._image = tracer.graph.image
        self._function = function
        self._origin = origin
        self._variables = Variables(function, tracer, origin) if function else None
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
            return Name(self._unqualified(name), self._result(called.name, called.address), Scope(self._origin)), name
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
        for order, binding in enumerate([*bindings, *self._produced_addends(address)]):
            is_on_trail = binding.place in places
            if not _may_be_base(binding, address, is_on_trail):
                continue
            reading = self._read(binding, address, site, bindings, wanted)
            is_direct = binding.value in direct
            if reading.target or _is_plausible(reading, is_direct):
                position = places.index(binding.place) if is_on_trail else len(places)
                ranked.append(((*_merit(reading, is_direct), position, -order), reading))
        readings = [reading for _, reading in sorted(ranked, key=lambda pair: pair[0])]
        if not readings or any(_are_rivals(readings[0], other) for other in readings[1:]):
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
                yield from self._global_at(address.constant)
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
        typed = next(
            (
                each.pointer.type
                for each in readings
                if each.target and each.value == best.value and each.pointer.role == "data"
            ),
            None,
        )
        if not typed or typed.kind != "pointer" or best.pointer.role != "data" or best.pointer.is_object:
            return best
        cast = best.pointer._replace(text=f"(({typed.spelling}){best.pointer.text})", type=typed)
        return best._replace(target=self._read(Binding(cast, best.value), address, site, bindings, wanted).target)

    def _from_start_of_loop(self, address: Value) -> Value | None:
        """A compiler walks an array with a pointer of its own. This gives its start, plus some number of steps."""
        for part in address.addends if len(address.addends) == 1 else ():
            values = self._tracer.alternatives(part) if isinstance(part, Merged) else []
            steps = [value.minus(value_of(part)) for value in values if value.has(part)]
            starts = [value for value in values if not value.has(part)]
            if steps and len(starts) == 1:
                stride = math.gcd(*(1 if step.terms else step.constant for step in steps))
                turns = value_of(Computed("turns", min(part.sites) if isinstance(part, Merged) else 0))
                return address.minus(value_of(part)).plus(starts[0]).plus(turns, stride)
        return None

    def _produced(self, part: Part) -> Name | None:
        match part:
            case Loaded(site, Cell(Sum() as address, int(size))):
                reading = self.reading(address, site, size)
                return reading and (reading.target or _untyped_global(reading))
            case Returned(site):
                return self._returned(site)
            case Imported(symbol):
                return self._global(symbol, None)
            case Merged():
                return self._agreed(part)
        return None

    def _returned(self, site: int) -> Name | None:
        if not self._function or not (called := self.callee(site)):
            return None
        result, function = called
        if containers.is_accessor(function) and (accessed := self._accessed(site, function, result.type)):
            return accessed
        return result._replace(text=f"{result.text}(...)") if result.type or self.is_result(site) else None

    def _accessed(self, site: int, accessor: str, kind: Type | None) -> Name | None:
        this, argument = self._tracer.convention.arguments[:2]
        owner = self.reading(just(this), site)
        if not owner or not owner.target or not owner.target.container:
            return None
        index = self._tracer.held(argument, site)
        named = self._number(index.only_part, self.bindings(site)) if index.only_part else None
        text = named.name.text if named and named.value == index else None if index.terms else str(index.constant)
        result = owner.target._replace(type=kind, role="data", standing=owner.pointer.standing)
        return containers.accessed_by(accessor, owner.target.container, text, result)

    def is_result(self, site: int) -> bool:
        """A register may also just survive a call, or hold the `this` that 32-bit ARM's constructors hand back."""
        called = self._tracer.graph.callees[site]
        local = self._image.source_function(code_address(self._image, called.address)) if called.address else None
        if local:
            return local.result is not None
        *classes, method = bare_name(demangle(called.name or "")).split("::")
        return not classes or method.lstrip("~") != classes[-1]

    def _result(self, symbol: str, address: int | None) -> Type | None:
        if not self._function:
            return None
        local = self._image.source_function(code_address(self._image, address)) if address else None
        return local.result if local else self._function.result_of_import(symbol, last_identifier(demangle(symbol)))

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

    def _global_at(self, address: int) -> Iterator[Binding]:
        if (symbol := self._image.variable_at(address)) and (name := self._global(symbol.name, symbol.address)):
            yield Binding(name._replace(standing=Standing.DERIVED), value_of(IMAGE, symbol.address))

    def _global(self, symbol: str, address: int | None) -> Name | None:
        symbol = symbol.partition("@")[0]
        text = bare_name(demangle(symbol))
        # Compilers give a number or a suffix to what is private to a file or a function.
        text = text.partition(".")[0] if "." in text and not text.startswith(".") else text
        if not text.replace("::", "_").isidentifier() or symbol.startswith(("_ZT", "_ZG")):
            return None
        function = self._function
        kind = function.type_of_global(symbol, text.rpartition("::")[2], address) if function else None
        return Name(self._unqualified(text), kind, Scope(self._origin), role="storage")

    def _unqualified(self, name: str) -> str:
        """Without the namespaces and classes that the function itself is in."""
        own = self._image.symbol_at(self._tracer.graph.entry)
        *outer, last = name.split("::")
        around = bare_name(demangle(own.name)).split("::") if own else []
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(outer, around, strict=False))))
        return "::".join([*outer[shared:], last])


def _untyped_global(reading: Reading) -> Name | None:
    """Without a type, a symbol names its variable's first word."""
    pointer = reading.pointer
    is_whole = pointer.role == "storage" and not pointer.type and reading.rest == Value()
    return pointer._replace(role="data") if is_whole else None


def _is_number(name: Name) -> bool:
    return name.role == "data" and name.type is not None and name.type.kind == "scalar"


def _may_be_base(binding: Binding, address: Value, is_on_trail: bool) -> bool:
    """Any variable that was set to null equals any other, so a constant counts only in the place that was read."""
    name, value = binding.name, binding.value
    if not (name.is_pointer or not name.type) or not value.terms <= address.terms:
        return False
    if not value.terms:
        return is_on_trail and not value.constant and not address.addends
    # In `to + (end - start)`, `end` is added too, but only for a length.
    rest = [factor for _, factor in address.terms - value.terms]
    return not (1 in rest and -1 in rest)


def _is_plausible(reading: Reading, is_direct: bool) -> bool:
    """For a pointer whose type has nothing at the address, as after a cast."""
    pointer, offset = reading.pointer, reading.rest.constant
    if pointer.role == "storage" or reading.value.only_part in (STACK, IMAGE):
        size = pointer.pointee and pointer.pointee.size
        return 0 <= offset < (size or 1) or (is_direct and pointer.role != "storage")
    return is_direct or not reading.value.constant or abs(offset) <= _LARGEST_STEP


def _merit(reading: Reading, is_direct: bool) -> tuple[int, ...]:
    """A key that sorts the best reading first."""
    pointer, offset = reading.pointer, reading.rest.constant
    pointee = pointer.pointee
    # Of `tensor` and `&tensor->shape`, it is the first that is null.
    is_enclosing = reading.target is not None and pointee is not None and pointee.kind in ("struct", "union")
    return (
        max(pointer.standing, Standing.DERIVED),
        len(reading.rest.terms),
        reading.target is None,
        -offset if is_enclosing and not reading.rest.terms else 0,
        not is_direct,
        -(pointee.size or 0) if pointee and is_enclosing else 0,
        abs(offset),
        pointer.standing,
        -pointer.scope.depth,
    )


def _are_rivals(best: Reading, other: Reading) -> bool:
    """Two unrelated pointers are added, so one of them is really a number."""
    return bool(best.value.terms and other.value.terms) and best.value.terms.isdisjoint(other.value.terms)
