"""What debug information says of a program's source: its types, functions and variables, in no file format's terms.

All of it is read on first use, and can then raise on a damaged file. Use it inside `Image.attempt`.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

TypeKind = Literal["pointer", "reference", "struct", "union", "array", "function", "scalar", "void"]


class Type(Protocol):
    """Everything but `spelling` looks through typedefs and qualifiers. A class is a "struct"."""

    @property
    def kind(self) -> TypeKind: ...

    @property
    def spelling(self) -> str:
        """As a declaration writes it: `const nn::Tensor *`."""

    @property
    def name(self) -> str | None:
        """Without its namespace. None for a pointer, an array or an anonymous struct."""

    @property
    def is_at_hand(self) -> bool:
        """Otherwise its unit only declares it, and its size and its members cost a search of the file."""

    @property
    def size(self) -> int | None:
        """In bytes. None where the type is only declared, or is an array of no stated length."""

    @property
    def target(self) -> "Type | None":
        """What a pointer points to, an array holds or a function returns. None for void."""

    @property
    def members(self) -> Sequence["Member"]: ...

    def virtual_method(self, slot: int) -> "Method | None":
        """The method that this slot of the class's vtable holds."""


class Member(NamedTuple):
    """A field or, with no name, a base class or an anonymous struct or union."""

    name: str | None
    offset: int
    type: Type


class Method(NamedTuple):
    """A function that is declared. `name` is qualified, and `result` is None for void."""

    name: str
    result: Type | None


class Base(NamedTuple):
    """What a variable's place counts from: a register now or on entry, the function's frame, or the image's start."""

    kind: Literal["register", "entry", "frame", "image"]
    # DWARF's number for the register.
    number: int = 0


class Piece(NamedTuple):
    """Where some bytes of a variable are: at the sum of `constant` and of each base times its factor."""

    terms: tuple[tuple[Base, int], ...]
    constant: int
    # How often memory is read to get from that sum to the value. With 0 the sum is the value itself.
    reads: int
    # Which bytes of the variable. A size of None is all of them.
    offset: int = 0
    size: int | None = None


class Stay(NamedTuple):
    """Where a variable is while the pc is in `code` or, with None, throughout its function."""

    code: range | None
    # A variable can have hundreds of stays, of which one is wanted.
    pieces: Callable[[], tuple[Piece, ...]]


class Variable(Protocol):
    @property
    def name(self) -> str | None: ...

    @property
    def type(self) -> Type | None: ...

    @property
    def is_parameter(self) -> bool: ...

    @property
    def stays(self) -> Sequence[Stay]: ...


class Declared(NamedTuple):
    """A variable of a function, as seen from one of its instructions."""

    variable: Variable
    # 0 for the function's own, 1 for one of a function that is inlined there, and so on.
    depth: int


class Function(Protocol):
    """A function that has code."""

    @property
    def ranges(self) -> Sequence[range]:
        """The first begins with its entry."""

    @property
    def is_c_family(self) -> bool:
        """It is written in C, C++ or Objective-C."""

    @property
    def frame_register(self) -> int | None:
        """DWARF's number for the register that is its frame's base. None if that is the caller's stack pointer."""

    @property
    def result(self) -> Type | None:
        """None for void."""

    def variables_at(self, address: int) -> list[Declared]:
        """Those in scope there, in it and in what is inlined there, in the order of their declarations."""

    def type_of_global(self, symbol: str, name: str, address: int | None) -> Type | None:
        """`symbol` is mangled, `name` is its last identifier, and `address` is None for another library's."""

    def result_of_import(self, symbol: str, name: str) -> Type | None:
        """What a function of another library returns, if this one's source declares it."""
