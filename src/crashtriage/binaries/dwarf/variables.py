"""A function's variables, as `binaries.source` describes them."""

from collections.abc import Iterator
from functools import cached_property

from crashtriage.binaries.dwarf import encoding as dw
from crashtriage.binaries.dwarf import locations
from crashtriage.binaries.dwarf.entries import Entry
from crashtriage.binaries.dwarf.search import entries_named
from crashtriage.binaries.dwarf.types import Types
from crashtriage.binaries.source import Base, Declared, Stay, Type

_VARIABLES = frozenset({dw.TAG_FORMAL_PARAMETER, dw.TAG_VARIABLE})
_SCOPES = frozenset({dw.TAG_LEXICAL_BLOCK, dw.TAG_INLINED_SUBROUTINE})
# Before DWARF 5, a class's static variable is declared as a member.
_GLOBALS = frozenset({dw.TAG_VARIABLE, dw.TAG_MEMBER})
_DEEPEST_SCOPE = 200


class DwarfVariable:
    def __init__(self, types: Types, entry: Entry) -> None:
        self._types = types
        self._entry = entry
        self.is_parameter = entry.tag == dw.TAG_FORMAL_PARAMETER

    @property
    def name(self) -> str | None:
        return self._entry.name

    @cached_property
    def type(self) -> Type | None:
        return self._types.of(self._entry)

    @cached_property
    def stays(self) -> list[Stay]:
        return locations.stays(self._entry)


class _Scope:
    """A function, an inlined copy of one, or a block."""

    def __init__(self, types: Types, entry: Entry) -> None:
        self._types = types
        self._entry = entry
        self._is_block = entry.tag == dw.TAG_LEXICAL_BLOCK

    @cached_property
    def _contents(self) -> tuple[list[DwarfVariable], list["_Scope"]]:
        children = self._entry.children(_VARIABLES | _SCOPES)
        located = (child for child in children if child.tag in _VARIABLES and dw.AT_LOCATION in child.attributes)
        scopes = [_Scope(self._types, child) for child in children if child.tag in _SCOPES]
        return [DwarfVariable(self._types, child) for child in located], scopes

    def variables_at(self, address: int, depth: int, nesting: int) -> Iterator[Declared]:
        ranges = self._entry.ranges
        holds_address = any(address in code for code in ranges)
        if nesting > _DEEPEST_SCOPE or not (holds_address or self._is_block):
            return
        variables, scopes = self._contents
        if holds_address or not ranges:
            yield from (Declared(variable, depth) for variable in variables)
        # A block's ranges need not cover all that is inlined in it.
        for scope in scopes:
            yield from scope.variables_at(address, depth if scope._is_block else depth + 1, nesting + 1)


class DwarfFunction:
    def __init__(self, types: Types, entry: Entry) -> None:
        self._types = types
        self._entry = entry
        self._scope = _Scope(types, entry)
        self.ranges = entry.ranges
        self.frame_register = locations.register_named_by(entry.block(dw.AT_FRAME_BASE) or b"")
        self.is_c_family = entry.unit.root.get(dw.AT_LANGUAGE, (0, 0))[1] in dw.LANGUAGES_C_FAMILY

    @property
    def result(self) -> Type | None:
        return self._types.of(self._entry)

    def variables_at(self, address: int) -> list[Declared]:
        self._entry.units.load_only(self._entry.unit)
        return list(self._scope.variables_at(address, 0, 0))

    def type_of_global(self, symbol: str, name: str, address: int | None) -> Type | None:
        for entry in entries_named(name, _GLOBALS, self._entry, everywhere=address is not None):
            may_be_global = entry.attributes.keys() & {dw.AT_LOCATION, dw.AT_DECLARATION}
            if may_be_global and entry.is_real and self._is_global(entry, symbol, address):
                return self._types.of(entry)
        return None

    def _is_global(self, entry: Entry, symbol: str, address: int | None) -> bool:
        if (expression := entry.block(dw.AT_LOCATION)) is not None:
            places = locations.pieces(entry.unit, expression)
            return any(place.terms == ((Base("image"), 1),) and place.constant == address for place in places)
        if dw.AT_DECLARATION not in entry.attributes:
            return False
        # The declaration of a class's variable, or of one that is private to its file, does not have the symbol.
        is_mangled_here = symbol.startswith("_Z") and entry.unit is self._entry.unit
        return entry.linkage_name == symbol if entry.linkage_name else symbol == entry.name or is_mangled_here

    def result_of_import(self, symbol: str, name: str) -> Type | None:
        for entry in entries_named(name, frozenset({dw.TAG_SUBPROGRAM}), self._entry, everywhere=False):
            if entry.is_real and (entry.linkage_name or entry.name) == symbol:
                return self._types.of(entry)
        return None
