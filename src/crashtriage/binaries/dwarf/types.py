"""Types, as `binaries.source` describes them."""

from collections.abc import Iterator
from functools import cached_property

from crashtriage.binaries.dwarf import encoding as dw
from crashtriage.binaries.dwarf.entries import Entry
from crashtriage.binaries.dwarf.search import entries_named
from crashtriage.binaries.source import Member, Method, TypeKind

_KINDS: dict[int, TypeKind] = {
    0x01: "array", 0x02: "struct", 0x0F: "pointer", 0x10: "reference", 0x13: "struct", 0x15: "function", 0x17: "union",
    0x3B: "void", 0x42: "reference",
}  # fmt: skip
_TYPEDEF, _INHERITANCE, _SUBRANGE, _UNSPECIFIED_PARAMETERS = 0x16, 0x1C, 0x21, 0x18
_QUALIFIERS = {0x26: "const", 0x35: "volatile", 0x37: "", 0x47: "_Atomic"}
_DECLARATORS = {0x0F: "*", 0x10: "&", 0x42: "&&"}
_C_KEYWORDS = {0x13: "struct", 0x17: "union", 0x04: "enum"}
_OP_PLUS_UCONST, _OP_CONSTU = b"\x23", b"\x10"
# In a damaged file a type can contain itself.
_DEEPEST = 24
_MOST_BASES = 200


class Types:
    """The types of one file, each read once."""

    def __init__(self) -> None:
        self._read: dict[tuple[object, int], DwarfType] = {}
        self._definitions: dict[str | None, Entry | None] = {}

    def of(self, holder: Entry) -> "DwarfType | None":
        """The type of a variable, a member or a function's result."""
        entry = holder.type
        if entry is None:
            return None
        return self._read.setdefault((entry.unit, entry.position), DwarfType(self, entry))

    def definition(self, declaration: Entry) -> Entry | None:
        """Compilers describe a class only in the unit that has its constructor or its vtable."""
        wanted = declaration.qualified_name
        if wanted not in self._definitions:
            named = entries_named(declaration.name or "", dw.TAGS_COMPOUND, declaration, everywhere=True)
            defined = (entry for entry in named if dw.AT_BYTE_SIZE in entry.attributes and entry.is_real)
            self._definitions[wanted] = next((entry for entry in defined if entry.qualified_name == wanted), None)
        return self._definitions[wanted]


class DwarfType:
    """`rank` is how many of an array's dimensions have been indexed already."""

    def __init__(self, types: Types, entry: Entry, rank: int = 0) -> None:
        self._types = types
        self._entry = entry
        self._rank = rank

    @cached_property
    def _plain(self) -> Entry | None:
        """Under its typedefs and qualifiers. None for void."""
        entry: Entry | None = self._entry
        for _ in range(_DEEPEST):
            if entry is None or (entry.tag != _TYPEDEF and entry.tag not in _QUALIFIERS):
                return entry
            entry = entry.type
        return None

    @cached_property
    def _defined(self) -> Entry | None:
        plain = self._plain
        if self.is_at_hand or not plain:
            return plain
        return self._types.definition(plain) if plain.name else None

    @property
    def is_at_hand(self) -> bool:
        plain = self._plain
        return not (plain and plain.tag in dw.TAGS_COMPOUND and dw.AT_DECLARATION in plain.attributes)

    @property
    def kind(self) -> TypeKind:
        return _KINDS.get(self._plain.tag, "scalar") if self._plain else "void"

    @property
    def name(self) -> str | None:
        return self._plain.name if self._plain else None

    @cached_property
    def spelling(self) -> str:
        return _spelled(self._entry, "", _DEEPEST)

    @cached_property
    def size(self) -> int | None:
        if self.kind in ("pointer", "reference"):
            return self._entry.unit.address_size
        if self.kind != "array":
            return self._defined.number(dw.AT_BYTE_SIZE) if self._defined else None
        count, element = 1, self
        for _ in range(_DEEPEST):
            if element.kind != "array":
                return count * (element.size or 0) or None
            count *= next(iter(element._lengths), 0)
            if not element.target:
                break
            element = element.target
        return None

    @cached_property
    def _lengths(self) -> list[int]:
        """An array's, from the dimension that is indexed next. 0 for one that is not stated."""
        return list(map(_length, self._plain.children(frozenset({_SUBRANGE}))))[self._rank :] if self._plain else []

    @cached_property
    def target(self) -> "DwarfType | None":
        if not self._plain:
            return None
        if self.kind == "array" and len(self._lengths) > 1:
            return DwarfType(self._types, self._plain, self._rank + 1)
        target = self._types.of(self._plain)
        return target if target and target.kind != "void" else None

    @cached_property
    def members(self) -> list[Member]:
        return [Member(entry.name, offset, kind) for entry, offset, kind in self._parts]

    @cached_property
    def _parts(self) -> list[tuple[Entry, int, "DwarfType"]]:
        """Bit fields, static members and virtual bases are left out, since they have no offset of their own."""
        parts = []
        for entry in self._defined.children(frozenset({dw.TAG_MEMBER, _INHERITANCE})) if self._defined else ():
            offset, kind = _member_offset(entry), self._types.of(entry)
            if offset is not None and kind and not entry.attributes.keys() & {dw.AT_DECLARATION, dw.AT_BIT_SIZE}:
                parts.append((entry, offset, kind))
        return parts

    def virtual_method(self, slot: int) -> Method | None:
        for owner in self._with_first_bases():
            for method in owner.children(frozenset({dw.TAG_SUBPROGRAM})):
                place = method.block(dw.AT_VTABLE_ELEM_LOCATION) or b""
                # A destructor has two slots, and its entry gives neither.
                is_destructor = (method.name or "~").startswith("~")
                if place.startswith(_OP_CONSTU) and dw.uleb(place, 1)[0] == slot and not is_destructor:
                    return Method(f"{owner.qualified_name}::{method.name}", self._types.of(method))
        return None

    def _with_first_bases(self) -> Iterator[Entry]:
        """The class, and the bases that share its vtable."""
        classes = [self]
        for each in classes:
            if each._defined and len(classes) < _MOST_BASES:
                yield each._defined
                classes += [kind for entry, offset, kind in each._parts if entry.tag == _INHERITANCE and not offset]


def _length(dimension: Entry) -> int:
    for attribute, extra in ((dw.AT_COUNT, 0), (dw.AT_UPPER_BOUND, 1)):
        form, value = dimension.attributes.get(attribute, (0, 0))
        if form in dw.FORMS_CONSTANT:
            return value + extra if 0 <= value < 0xFFFF_FFFF else 0
    return 0


def _member_offset(member: Entry) -> int | None:
    """A union's members have no attribute for it, and DWARF 2 has an expression."""
    expression = member.block(dw.AT_DATA_MEMBER_LOCATION)
    if expression is None:
        return member.number(dw.AT_DATA_MEMBER_LOCATION) or 0
    return dw.uleb(expression, 1)[0] if expression.startswith(_OP_PLUS_UCONST) else None


def _spelled(entry: Entry | None, declarator: str, depth: int) -> str:
    """C writes a type inside out: `declarator` is what has been wrapped around the missing name so far."""
    if entry is None or not depth:
        return f"void {declarator}".strip()
    inner = entry.type
    if entry.tag in _DECLARATORS:
        declarator = _DECLARATORS[entry.tag] + declarator
        needs_brackets = inner is not None and _KINDS.get(inner.tag) in ("array", "function")
        return _spelled(inner, f"({declarator})" if needs_brackets else declarator, depth - 1)
    if entry.tag in _QUALIFIERS:
        # That a pointer is itself constant says nothing about a crash.
        qualifier = "" if inner and inner.tag in _DECLARATORS else _QUALIFIERS[entry.tag]
        return f"{qualifier} {_spelled(inner, declarator, depth - 1)}".strip()
    if _KINDS.get(entry.tag) == "array":
        lengths = "".join(f"[{_length(each) or ''}]" for each in entry.children(frozenset({_SUBRANGE})))
        return _spelled(inner, declarator + lengths, depth - 1)
    if _KINDS.get(entry.tag) == "function":
        parameters = entry.children(frozenset({dw.TAG_FORMAL_PARAMETER, _UNSPECIFIED_PARAMETERS}))
        listed = ", ".join(_spelled(each.type, "", depth // 4) if each.type else "..." for each in parameters)
        return _spelled(inner, f"{declarator}({listed})", depth - 1)
    is_c = entry.unit.root.get(dw.AT_LANGUAGE, (0, 0))[1] in dw.LANGUAGES_C
    keyword = _C_KEYWORDS.get(entry.tag, "") if is_c else ""
    return f"{keyword} {entry.qualified_name or '(anonymous)'} {declarator}".strip()
