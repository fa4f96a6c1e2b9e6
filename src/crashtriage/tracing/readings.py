"""The ways in which an address can be read as a named pointer plus an offset, and which of them is the best."""

from typing import NamedTuple

from crashtriage.isa.flow.values import IMAGE, STACK, Value
from crashtriage.tracing.bindings import Binding
from crashtriage.tracing.names import Name, Standing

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


def may_be_base(binding: Binding, address: Value, is_on_trail: bool) -> bool:
    """Any variable that was set to null equals any other, so a constant counts only in the place that was read."""
    name, value = binding.name, binding.value
    if not (name.is_pointer or not name.type) or not value.terms <= address.terms:
        return False
    if not value.terms:
        return is_on_trail and not value.constant and not address.addends
    # In `to + (end - start)`, `end` is added too, but only for a length.
    rest = [factor for _, factor in address.terms - value.terms]
    return not (1 in rest and -1 in rest)


def is_plausible(reading: Reading, is_direct: bool) -> bool:
    """For a pointer whose type has nothing at the address, as after a cast."""
    pointer, offset = reading.pointer, reading.rest.constant
    if pointer.role == "storage" or reading.value.only_part in (STACK, IMAGE):
        size = pointer.pointee and pointer.pointee.size
        return 0 <= offset < (size or 1) or (is_direct and pointer.role != "storage")
    return is_direct or not reading.value.constant or abs(offset) <= _LARGEST_STEP


def merit(reading: Reading, is_direct: bool) -> tuple[int, ...]:
    """A key that sorts the best reading first."""
    pointer, offset = reading.pointer, reading.rest.constant
    pointee = pointer.pointee
    # Of `tensor` and `&tensor->shape`, it is the first that is null.
    is_enclosing = reading.target is not None and pointee is not None and pointee.kind in ("struct", "union")
    # Where a loop has moved an unknown way along, what is known is the pointer that it all began with.
    is_adrift = bool(reading.rest.terms) and not reading.subscript
    return (
        max(pointer.standing, Standing.DERIVED),
        len(reading.rest.terms),
        reading.target is None,
        -offset if is_adrift or (is_enclosing and not reading.rest.terms) else 0,
        not is_direct,
        -(pointee.size or 0) if pointee and is_enclosing else 0,
        abs(offset),
        pointer.standing,
        -pointer.scope.depth,
    )


def are_rivals(best: Reading, other: Reading) -> bool:
    """Two unrelated pointers are added, so one of them is really a number."""
    return bool(best.value.terms and other.value.terms) and best.value.terms.isdisjoint(other.value.terms)
