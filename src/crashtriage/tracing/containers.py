"""Words the standard library's private members as its users would: `items[i]` for `items._M_impl._M_start[i]`."""

import re

from crashtriage.binaries.source import Type
from crashtriage.tracing.names import UNKNOWN_INDEX, Name, Standing

# They are used as the pointer that they hold.
_POINTER_LIKE = frozenset("""
    unique_ptr shared_ptr auto_ptr atomic reference_wrapper __normal_iterator __wrap_iter
""".split())  # fmt: skip
_SEQUENCES = frozenset("vector basic_string basic_string_view span initializer_list valarray".split())
_FIRST_ELEMENT = frozenset("_M_start _M_p _M_str _M_ptr _M_array _M_data __begin_ __data_ __data".split())
_OWNERSHIP = frozenset({"_M_refcount", "__cntrl_"})
_DATA = ".data()"
_accessor = re.compile(r"(?:std|__gnu_cxx)::.*::(?:operator->|operator\*|operator\[\]|get|at|front|data|c_str)")


def is_private(member: str) -> bool:
    return member.startswith("_M_") or (member.startswith("__") and member.endswith("_"))


def as_users_write(whole: Name, path: list[str], kind: Type) -> Name:
    """For what lies along a path of private members and subscripts in an object of the standard library."""
    template = ((whole.type and whole.type.name) or "").partition("<")[0]
    part = whole._replace(type=kind, container=whole.text)
    if template in _POINTER_LIKE and _OWNERSHIP.isdisjoint(path):
        return part
    if template in _SEQUENCES and path[-1] in _FIRST_ELEMENT:
        return part._replace(text=whole.operand + _DATA)
    public = [step if step.startswith("[") else f".{step}" for step in path if not step.startswith("_")]
    if template == "array":
        return part._replace(text=whole.operand + "".join(public), container=None)
    if template == "optional" and not path[-1].endswith(("engaged", "engaged_")):
        return part._replace(text=f"{whole.operand}.value(){''.join(public)}", container=None)
    return part._replace(role="inside", standing=max(whole.standing, Standing.INSIDE))


def elements_of(pointer: Name) -> str | None:
    """`items`, if the pointer is `items.data()`."""
    return pointer.text.removesuffix(_DATA) if pointer.text.endswith(_DATA) else None


def behind_reference(name: Name) -> Name:
    """For the reference that an accessor has returned, the pointer that it was made from. Else the name itself."""
    if not name.container or not name.is_object or name.text == name.container:
        return name
    text = name.container if name.text.startswith("*") else name.text.rpartition("[")[0] + _DATA
    return name._replace(text=text, type=None)


def is_accessor(function: str) -> bool:
    return _accessor.fullmatch(function) is not None


def accessed_by(function: str, container: str, index: str | None, result: Name) -> Name:
    """Without optimization, `p->x` and `items[i]` are calls. `result` has the type that the accessor returns."""
    method = function.rpartition("::")[2]
    operand = result._replace(text=container).operand
    if method in ("operator[]", "at", "front"):
        return result._replace(text=f"{operand}[{0 if method == 'front' else index or UNKNOWN_INDEX}]")
    if method == "operator*":
        return result._replace(text=f"*{operand}")
    return result._replace(text=operand + _DATA if method in ("data", "c_str") else container)
