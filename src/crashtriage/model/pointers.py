"""The bad pointer, and where its value came from."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from crashtriage.model.frames import Location

# The function's own argument; read through another pointer; a global; the result of a call; set in the function.
PointerOrigin = Literal["argument", "member", "global", "call", "local"]
# What the expression stands for: an ordinary pointer; one that was called; an object's pointer to its vtable; a
# container that has the pointer among its own; or a variable whose own address was indexed.
PointerRole = Literal["data", "function", "vtable", "inside", "storage"]


class Given(NamedTuple):
    """The pointer was passed to `function`, in which the fault is, as its `parameter`, such as "source"."""

    function: str
    parameter: str


@dataclass(slots=True)
class Pointer:
    """The pointer that the faulting access, call or library function was given."""

    # As the source would write it, and its type. Both need debug information, but for a global's symbol.
    expression: str | None = None
    type: str | None = None
    value: int | None = None
    # None if it cannot be told.
    origin: PointerOrigin | None = None
    # The function whose result it is.
    callee: str | None = None
    # The function in which the expression has its meaning, which may be an inlined one, and the line there.
    place: Location | None = None

    role: PointerRole = field(default="data", repr=False, compare=False)
    # What was reached through it, such as `node->next`; or, for a vtable, the method that was called.
    target: str | None = field(default=None, repr=False, compare=False)
    # The name and the value of the index in `target`.
    index: str | None = field(default=None, repr=False, compare=False)
    index_value: int | None = field(default=None, repr=False, compare=False)
    # Where `expression` is a variable, the member, global or parameter that it got its value from.
    source: str | None = field(default=None, repr=False, compare=False)
    # What has been added to the value since its origin. None if that is not constant.
    distance: int | None = field(default=0, repr=False, compare=False)
    # Nothing on the way from the call tests its result.
    is_unchecked: bool = field(default=False, repr=False, compare=False)
    # Every path sets it to null.
    is_set_to_null: bool = field(default=False, repr=False, compare=False)
    # Which register of the arguments it came in, counting from 1.
    argument: int | None = field(default=None, repr=False, compare=False)
    # For a member with no name, the pointer that it was read through, and the offset.
    holder: "Pointer | None" = field(default=None, repr=False, compare=False)
    holder_offset: int = field(default=0, repr=False, compare=False)
    given: Given | None = field(default=None, repr=False, compare=False)
    # For an argument, the pointer in the caller. Its `target` is set if the caller passed the address of that.
    passed: "Pointer | None" = field(default=None, repr=False, compare=False)
    # The index in `Crash.frames` of the frame that it is in.
    frame: int = field(default=0, repr=False, compare=False)
