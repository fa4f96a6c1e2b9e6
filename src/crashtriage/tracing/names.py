"""An expression of the source, and how good a name it makes."""

from enum import IntEnum
from typing import NamedTuple

from crashtriage.binaries.source import Type
from crashtriage.model.pointers import PointerRole

UNKNOWN_INDEX = "..."


class Standing(IntEnum):
    """The best first."""

    # A variable that is in scope, and an expression made from one.
    VARIABLE = 0
    DERIVED = 1
    # `this` in an inlined method says less than the object that the method was called on.
    INLINED_THIS = 2
    # One of a standard container's own pointers.
    INSIDE = 3
    # A variable of the block or the inlined function where a value was loaded, and one of the standard library's.
    ELSEWHERE = 4
    LIBRARY = 5


class Scope(NamedTuple):
    """The function in which an expression has its meaning: the one that is inlined `depth` deep at `site`."""

    site: int
    depth: int = 0


class Name(NamedTuple):
    text: str
    # For a vtable's pointer, the class. None where only a symbol gives the name.
    type: Type | None
    scope: Scope
    standing: Standing = Standing.DERIVED
    role: PointerRole = "data"
    # The standard container or smart pointer that the value lies in, as the source writes it.
    container: str | None = None

    @property
    def is_object(self) -> bool:
        """The value is the address of what the text stands for, so a member follows it with a dot."""
        return self.role == "storage" or (self.type is not None and self.type.kind == "reference")

    @property
    def is_pointer(self) -> bool:
        return self.role != "data" or (self.type is not None and self.type.kind in ("pointer", "reference"))

    @property
    def pointee(self) -> Type | None:
        if self.role == "vtable" or not self.type or not self.is_pointer:
            return None
        return self.type if self.role == "storage" else self.type.target

    @property
    def operand(self) -> str:
        """The text, so that `->`, `[]` or a call can follow it."""
        return f"({self.text})" if self.text.startswith("*") else self.text
