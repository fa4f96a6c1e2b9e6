"""Describes a pointer within one function: its name, and where the function got it."""

from typing import NamedTuple

from crashtriage.binaries.demangle import demangle
from crashtriage.binaries.image import Image, Symbol
from crashtriage.isa.assignments import Cell, Sum, address_sum, just, sum_of
from crashtriage.isa.bounds import stripped_function
from crashtriage.isa.calls import Callee, decoder_of
from crashtriage.isa.conventions import CONVENTIONS
from crashtriage.isa.flow.graph import Graph
from crashtriage.isa.flow.outlined import is_outlined
from crashtriage.isa.flow.stack import Slot
from crashtriage.isa.flow.tracer import Tracer
from crashtriage.isa.flow.values import (
    IMAGE,
    STACK,
    Computed,
    Imported,
    Incoming,
    Loaded,
    Merged,
    Part,
    Returned,
    Value,
    locates_variable,
    value_of,
)
from crashtriage.isa.operands import Address, registers_in
from crashtriage.isa.operation import Operation
from crashtriage.limits import TRACED_FUNCTION_BYTES
from crashtriage.model import Location
from crashtriage.model.pointers import Pointer, PointerOrigin
from crashtriage.tracing import containers
from crashtriage.tracing.names import Name, Scope, Standing
from crashtriage.tracing.naming import Namer
from crashtriage.tracing.readings import Reading

_TESTS = ("cmp", "cmn", "ccmp", "test", "tst", "cbz", "cbnz", "tbz", "tbnz", "movs", "subs")
_DEEPEST_HOLDER = 2


class Traced(NamedTuple):
    """An address is the pointer's `value` plus `rest`. The pointer was made from `root`."""

    pointer: Pointer
    value: Value
    rest: Value
    root: Part | None
    reading: Reading | None

    @property
    def is_in_variable(self) -> bool:
        return locates_variable(self.root)


class Routine:
    """One function of an image, as seen from the instruction at `site`."""

    def __init__(self, tracer: Tracer, namer: Namer, site: int) -> None:
        self.tracer = tracer
        self.namer = namer
        self.site = site
        self.graph = tracer.graph

    @classmethod
    def at(cls, image: Image, address: int) -> "Routine | None":
        """None if the function's bounds are not known, or it is too long. Call it inside `Image.attempt`."""
        convention, symbol = CONVENTIONS.get(image.arch or ""), image.symbol_at(address)
        if not convention or (symbol and is_outlined(symbol.name)):
            return None
        function = image.source_function(address)
        ranges = function.ranges if function else _stripped_ranges(image, address, symbol)
        if not ranges or sum(code.stop - code.start for code in ranges) > TRACED_FUNCTION_BYTES:
            return None
        decoder = decoder_of(image, ranges[0], ranges[0].start)
        graph = decoder and Graph(image, decoder, ranges)
        if not graph or (site := graph.site_holding(address)) is None:
            return None
        tracer = Tracer(graph, convention)
        return cls(tracer, Namer(tracer, function if function and function.is_c_family else None, site), site)

    @property
    def operation(self) -> Operation:
        return self.graph.operations[self.site]

    @property
    def called(self) -> Callee | None:
        """None unless the instruction is a call."""
        return self.graph.callees.get(self.site)

    @property
    def called_name(self) -> str:
        """Demangled. Empty unless the instruction calls a function that has a name."""
        return demangle(self.called.name) if self.called and self.called.name else ""

    def address_through(self, base: str, offset: int | None) -> Sum | None:
        """The address of the instruction's access through this register. A list of registers has only an offset."""
        registers = [each for each in registers_in(self.operation.operands) if each.name == base]
        if not registers or base in ("pc", "rip"):
            return None
        for operand in self.operation.operands:
            if isinstance(operand, Address) and operand.base == registers[0]:
                return address_sum(operand)
        return just(registers[0].full_name, offset or 0)

    def trace(self, operand: Sum | Cell, class_name: str | None = None, *, is_argument: bool = False) -> Traced | None:
        """The pointer in an operand that is used as an address. None if nothing can be said of it.

        For an argument, `class_name` is what the callee takes it to point to.
        """
        address = self.tracer.evaluated(operand, self.site)
        reading = self.namer.reading(operand, self.site, class_name=class_name)
        if reading:
            pointer, value, rest = self._named(reading), reading.value, reading.rest
        else:
            value = value_of(address.addends[0]) if len(address.addends) == 1 else Value()
            pointer, rest = Pointer(), address.minus(value)
        root = self._root(value)
        if root is not None:
            self._add_origin(pointer, root, _DEEPEST_HOLDER)
            moved = value.minus(value_of(root))
            pointer.distance = None if moved.terms else moved.constant
        pointer.is_set_to_null = value == Value() and (reading is not None or address == Value())
        if pointer.origin is None and reading and not isinstance(root, Loaded | Returned):
            pointer.origin = "local" if reading.pointer.role != "inside" else None
        if not pointer.expression and pointer.source and not pointer.distance:
            # An integer, such as a handle from Java, has been cast to a pointer.
            pointer.expression, pointer.source = pointer.source, None
            pointer.place = self._place(Scope(self.site))
        if is_argument and rest == Value() and pointer.role != "storage":
            pointer.target = None
        is_known = pointer.expression or pointer.origin or pointer.is_set_to_null
        return Traced(pointer, value, rest, root, reading) if is_known else None

    def trace_call(self, destination: Sum | Cell) -> Traced | None:
        """The pointer that an indirect call takes its target from."""
        value = self.tracer.evaluated(destination, self.site)
        if virtual := self.namer.virtual_call(value):
            table, method = virtual
            pointer = Pointer(table.text, origin="member", place=self._place(table.scope), role="vtable")
            pointer.target = method.name
            return Traced(pointer, value, Value(), None, None)
        traced = self.trace(destination)
        if not traced or traced.rest != Value() or traced.is_in_variable:
            return None
        traced.pointer.role, traced.pointer.target = "function", None
        return traced

    def class_of_parameter(self, incoming: Incoming) -> str | None:
        """The name of the type that it points to."""
        parameter = self._parameter(incoming)
        return parameter.pointee.name if parameter and parameter.pointee else None

    def _named(self, reading: Reading) -> Pointer:
        name, target = containers.behind_reference(reading.pointer), reading.target
        pointer = Pointer(name.text, place=self._place(name.scope), role=name.role)
        if name.type and name.role in ("data", "storage"):
            pointer.type = name.type.spelling
        if name.role == "vtable" and name.type and not reading.rest.terms:
            method = name.type.virtual_method(reading.rest.constant // self.graph.image.word_size)
            pointer.target = method and method.name
        elif target and name.role != "inside":
            pointer.target = target.container if target.container and target.role == "inside" else target.text
            pointer.index = reading.subscript and reading.subscript.name.text
        return pointer

    def _place(self, scope: Scope) -> Location | None:
        outermost_first = self.graph.image.locate(scope.site)[0][::-1]
        return outermost_first[scope.depth] if scope.depth < len(outermost_first) else None

    def _root(self, value: Value) -> Part | None:
        """The part that is a pointer, where others are indexes."""
        addends = value.addends
        if len(addends) > 1:
            addends = [part for part in addends if self._is_pointer(part)]
        return addends[0] if len(addends) == 1 else None

    def _is_pointer(self, part: Part) -> bool:
        holders = [each.name for each in self.namer.bindings(self.site) if each.value == value_of(part)]
        return part in (STACK, IMAGE) or any(name and name.is_pointer for name in [*holders, self.namer.produced(part)])

    def _add_origin(self, pointer: Pointer, root: Part, holders_left: int) -> None:
        source = self.namer.produced(root)
        match root:
            case Incoming(place) if self._is_argument(place):
                arguments = self.tracer.convention.arguments
                pointer.origin, source = "argument", self._parameter(root)
                pointer.argument = arguments.index(place) + 1 if place in arguments else None
            case Returned(site) if source and source.container:
                pointer.origin = self._origin_of_container(site)
            case Returned(site) if self.namer.outside.is_result(site):
                called = self.namer.callee(site)
                pointer.origin, pointer.callee, source = "call", called and called[1], None
                pointer.is_unchecked = not self._is_tested(root)
            case Loaded(site, cell):
                self._add_place_in_memory(pointer, cell, site, holders_left if not source else 0)
            case Merged():
                self._add_common_origin(pointer, root)
            case str() | Imported():
                pointer.origin = "local" if root == STACK else "global"
        source = source and containers.behind_reference(source)
        if source and source.text != pointer.expression and source.standing <= Standing.INLINED_THIS:
            pointer.source = source.text

    def _add_place_in_memory(self, pointer: Pointer, cell: Cell, site: int, holders_left: int) -> None:
        address = self.tracer.evaluated(cell.address, site) if cell.address else Value()
        holder = self._root(address)
        is_thread_local = isinstance(holder, Returned) and self.graph.callees[holder.site].name == "__tls_get_addr"
        # An address that is not a sum counts from x86's fs, where a thread's own globals are.
        if holder == IMAGE or isinstance(holder, Imported) or is_thread_local or not cell.address:
            pointer.origin = "global"
        elif pointer.expression or any(not isinstance(part, Computed) for part in address.addends):
            pointer.origin = "member"
        if pointer.origin == "member" and holder and holder != STACK and holders_left and address.only_part:
            pointer.holder, pointer.holder_offset = Pointer(), address.constant
            self._add_origin(pointer.holder, holder, holders_left - 1)

    def _origin_of_container(self, site: int) -> PointerOrigin | None:
        owner = self._root(self.tracer.held(self.tracer.convention.arguments[0], site))
        return None if owner is None else "local" if owner == STACK else "global" if owner == IMAGE else "member"

    def _add_common_origin(self, pointer: Pointer, merged: Merged) -> None:
        """Where every path reads the same member or global, or calls the same function."""
        parts = [value.only_part for value in self.tracer.alternatives(merged)]
        if parts and isinstance(parts[0], Loaded | Returned) and self.namer.produced(merged):
            self._add_origin(pointer, parts[0], 0)
            pointer.is_unchecked = False

    def _is_argument(self, place: str | Slot) -> bool:
        convention = self.tracer.convention
        return place.offset >= convention.call_bytes if isinstance(place, Slot) else place in convention.arguments

    def _parameter(self, incoming: Incoming) -> Name | None:
        """Unoptimized code gives its parameters a place only after the prologue."""
        bindings = (each for site in (self.site, self.graph.entry) for each in self.namer.bindings(site))
        return next((each.name for each in bindings if each.is_parameter and each.value == value_of(incoming)), None)

    def _is_tested(self, result: Returned) -> bool:
        for site in self.graph.leading_to(self.site, stop=result.site):
            operation = self.graph.operations[site]
            if operation.mnemonic.partition(".")[0] in _TESTS:
                inputs = operation.operands[1:] if operation.mnemonic == "movs" else operation.operands
                operands = [*map(sum_of, inputs), _memory_of(operation)]
                if any(operand and self.tracer.evaluated(operand, site).has(result) for operand in operands):
                    return True
        return False


def _memory_of(operation: Operation) -> Cell | None:
    place = operation.memory_operand()
    return place and Cell(address_sum(place), place.size)


def _stripped_ranges(image: Image, address: int, symbol: Symbol | None) -> list[range]:
    """A part that is split off a function has no entry of its own, so its registers are no arguments."""
    if symbol and symbol.size:
        return [] if ".cold" in symbol.name else [range(symbol.address, symbol.address + symbol.size)]
    bounds = stripped_function(image, address)
    return [bounds] if bounds else []
