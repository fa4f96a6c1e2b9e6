"""Turns an offset from a pointer into the member or the element that lies there."""

from typing import NamedTuple

from crashtriage.binaries.source import Type
from crashtriage.tracing import containers
from crashtriage.tracing.names import UNKNOWN_INDEX, Name

_DEEPEST = 32
_MOST_PATHS = 16
# What compilers call the object that holds a lambda's captures, when it has a name at all.
_CLOSURES = ("<lambda", "(lambda")


class Index(NamedTuple):
    """Something that is not constant, times `stride`, is added to the address. `text` is its name."""

    stride: int
    text: str | None = None


class Wanted(NamedTuple):
    """A place, counted from the start of an object."""

    offset: int
    indexes: tuple[Index, ...] = ()
    # It must be a scalar of exactly this size. With None, it is whatever begins there, as far as that is certain.
    size: int | None = None
    # Or else an object of the class of this name.
    class_name: str | None = None


class _Step(NamedTuple):
    """To a member, to a base class (which has no text), or to an element."""

    text: str
    type: Type
    is_element: bool = False
    # Where a member or a base begins in its class.
    offset: int = 0


def part_at(pointer: Name, wanted: Wanted) -> Name | None:
    """None if the pointer's type has nothing there, or a union leaves it open."""
    pointee = pointer.pointee
    if not pointee:
        return None
    paths = _paths(pointee, wanted, _DEEPEST)
    if not paths and not pointer.is_object and _may_be_indexed(pointee, wanted):
        paths = _element_paths(pointee, None, wanted, _DEEPEST)
    if wanted.size and len(paths) > 1:
        # A value that is used as a pointer was not read through one of the union's numbers.
        paths = [path for path in paths if path[-1].type.kind == "pointer"]
    names = {name.text: name for name in (_written(pointer, pointee, path) for path in paths)}
    if len(names) == 1:
        return names.popitem()[1]
    shared = _shared_start(paths) if paths and not wanted.size else []
    return _written(pointer, pointee, shared) if shared else None


def _may_be_indexed(pointee: Type, wanted: Wanted) -> bool:
    """A constant offset past the end of a struct more often means a cast to a larger one than the next element."""
    return bool(wanted.indexes) or pointee.kind in ("pointer", "scalar")


def _paths(kind: Type, wanted: Wanted, depth: int, *, is_last: bool = True) -> list[list[_Step]]:
    """Each way into the type that ends at the place. `is_last` says that nothing follows it in its object."""
    if not depth or wanted.offset < 0:
        return []
    if wanted.class_name and kind.name == wanted.class_name and not wanted.offset and not wanted.indexes:
        return [[]]
    if kind.kind == "array" and (element := kind.target):
        # Old code declares an array that runs past the end of its struct with a length of 1.
        is_open = is_last and kind.size in (None, element.size)
        return _element_paths(element, None if is_open else kind.size or 0, wanted, depth)
    if kind.kind not in ("struct", "union"):
        is_there = wanted.offset == 0 and kind.size == wanted.size if wanted.size else wanted.offset < (kind.size or 0)
        return [[]] if is_there and not wanted.indexes else []
    offsets = [member.offset for member in kind.members]
    start = max((offset for offset in offsets if offset <= wanted.offset), default=None)
    inner = wanted._replace(offset=wanted.offset - (start or 0))
    paths: list[list[_Step]] = []
    for member in kind.members:
        if member.offset == start and len(paths) < _MOST_PATHS:
            rests = _paths(member.type, inner, depth - 1, is_last=is_last and start == max(offsets))
            paths += [[_Step(member.name or "", member.type, offset=member.offset), *rest] for rest in rests]
    return paths


def _element_paths(element: Type, array_size: int | None, wanted: Wanted, depth: int) -> list[list[_Step]]:
    size = element.size
    if not size or (array_size is not None and wanted.offset >= array_size):
        return []
    # A loop may count in bytes, but in an array of scalars it can only stand at the start of one.
    is_scalar = element.kind in ("pointer", "scalar")
    own = [index for index in wanted.indexes if index.stride % size == 0 or is_scalar]
    own = [index for index in own if array_size is None or abs(index.stride) < array_size]
    number, offset = divmod(wanted.offset, size)
    if own and number and array_size and 2 * wanted.offset >= array_size:
        return []  # That is `next[i - 1]` as likely as `this[i + 7]`.
    if not own:
        text = str(number)
    elif len(own) == 1 and own[0].text and own[0].stride == size:
        text = f"{own[0].text} {'-' if number < 0 else '+'} {abs(number)}" if number else own[0].text
    else:
        text = UNKNOWN_INDEX
    inner = wanted._replace(offset=offset, indexes=tuple(index for index in wanted.indexes if index not in own))
    return [[_Step(text, element, True), *rest] for rest in _paths(element, inner, depth - 1, is_last=False)]


def _shared_start(paths: list[list[_Step]]) -> list[_Step]:
    shared = []
    for steps in zip(*paths, strict=False):
        if len({step.text for step in steps}) > 1:
            break
        shared.append(steps[0])
    return shared if any(step.text for step in shared) else []


def _written(pointer: Name, pointee: Type, path: list[_Step]) -> Name:
    """The path in the source's words."""
    kind = path[-1].type if path else pointee
    if pointer.role == "inside":
        return pointer._replace(type=kind)
    text, joiner = pointer.operand, "." if pointer.is_object else "->"
    # The last object that the text names, and the class whose vtable pointer would come next.
    owner = dynamic = pointee
    if elements := containers.elements_of(pointer):
        is_indexed = path and path[0].is_element and pointee.kind != "array"
        text, joiner = elements if is_indexed else f"{elements}[0]", "."
    for position, step in enumerate(path):
        if step.is_element:
            is_array_behind_pointer = joiner == "->" and pointee.kind == "array" and not position
            text, joiner = f"(*{text})[{step.text}]" if is_array_behind_pointer else f"{text}[{step.text}]", "."
        elif step.text.startswith("_vptr"):
            return Name(f"{text}{joiner}__vptr", dynamic, pointer.scope, pointer.standing, "vtable")
        elif containers.is_private(step.text):
            whole = pointer._replace(text=text if joiner == "." else f"*{text}", type=owner, role="data")
            rest = [f"[{each.text}]" if each.is_element else each.text for each in path[position:] if each.text]
            return containers.as_users_write(whole, rest, kind)
        elif step.text and _is_closure(pointer, owner) and joiner == "->":
            text, joiner = step.text.removeprefix("__"), "."
        elif step.text:
            text, joiner = f"{text}{joiner}{step.text}", "."
        owner = step.type if step.text else owner
        dynamic = step.type if step.text or step.offset else dynamic
    return Name(text if joiner == "." else f"*{pointer.text}", kind, pointer.scope, pointer.standing)


def _is_closure(pointer: Name, owner: Type) -> bool:
    return pointer.text in ("this", "__closure") and (owner.name or _CLOSURES[0]).startswith(_CLOSURES)
