"""Names what lies outside a function, and that it knows by a symbol: globals, and the functions that it calls."""

from collections.abc import Iterator
from itertools import takewhile

from crashtriage.binaries.demangle import demangle
from crashtriage.binaries.source import Function, Type
from crashtriage.isa.calls import code_address
from crashtriage.isa.flow.graph import Graph
from crashtriage.isa.flow.values import IMAGE, value_of
from crashtriage.names import bare_name, last_identifier
from crashtriage.tracing.bindings import Binding
from crashtriage.tracing.names import Name, Scope, Standing


class Outside:
    """As seen from the instruction `origin`. Without a function, there are names but no types."""

    def __init__(self, graph: Graph, function: Function | None, origin: int) -> None:
        self._graph = graph
        self._image = graph.image
        self._function = function
        self._origin = origin

    def variable_at(self, address: int) -> Iterator[Binding]:
        if (symbol := self._image.variable_at(address)) and (name := self.variable(symbol.name, symbol.address)):
            yield Binding(name._replace(standing=Standing.DERIVED), value_of(IMAGE, symbol.address))

    def variable(self, symbol: str, address: int | None) -> Name | None:
        symbol = symbol.partition("@")[0]
        text = bare_name(demangle(symbol))
        # Compilers give a number or a suffix to what is private to a file or a function.
        text = text.partition(".")[0] if "." in text and not text.startswith(".") else text
        if not text.replace("::", "_").isidentifier() or symbol.startswith(("_ZT", "_ZG")):
            return None
        function = self._function
        kind = function.type_of_global(symbol, text.rpartition("::")[2], address) if function else None
        return Name(self.unqualified(text), kind, Scope(self._origin), role="storage")

    def unqualified(self, name: str) -> str:
        """Without the namespaces and classes that the function itself is in."""
        own = self._image.symbol_at(self._graph.entry)
        *outer, last = name.split("::")
        around = bare_name(demangle(own.name)).split("::") if own else []
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(outer, around, strict=False))))
        return "::".join([*outer[shared:], last])

    def is_result(self, site: int) -> bool:
        """A register may also just survive a call, or hold the `this` that 32-bit ARM's constructors hand back."""
        called = self._graph.callees[site]
        if local := self._defined_at(called.address):
            return local.result is not None
        *classes, method = bare_name(demangle(called.name or "")).split("::")
        return not classes or method.lstrip("~") != classes[-1]

    def result(self, symbol: str, address: int | None) -> Type | None:
        if not self._function:
            return None
        local = self._defined_at(address)
        return local.result if local else self._function.result_of_import(symbol, last_identifier(demangle(symbol)))

    def _defined_at(self, address: int | None) -> Function | None:
        return self._image.source_function(code_address(self._image, address)) if address else None
