"""The tables that point to a function and name it: vtables, and the methods that JNI and Python register."""

import re
from collections.abc import Iterator

from crashtriage.binaries.demangle import demangle
from crashtriage.binaries.image import Image
from crashtriage.hints.uses import string_at
from crashtriage.isa.calls import code_address

_JAVA_TYPE = r"\[*(?:[ZBCSIJFDV]|L[\w/$]+;)"
# Old Android marks a fast method with `!`.
_java_signature = re.compile(rf"!?\((?:{_JAVA_TYPE})*\){_JAVA_TYPE}")
_identifier = re.compile(r"[A-Za-z_][\w$]*")
# The ways of passing arguments to a method of Python's, and whether it is a class's or static.
_PYTHON_CALLS, _PYTHON_BINDINGS = (0x1, 0x3, 0x4, 0x8, 0x80, 0x82, 0x282), 0x70
_MOST_SLOTS = 1024
_MOST_TABLES = 64
_MOST_ANCESTORS = 32


def registered_name(image: Image, places: list[int]) -> str | None:
    """`places` hold the function's address. None if it is registered under several names."""
    names = {_java_method(image, place) or _python_method(image, place) for place in places[:_MOST_TABLES]} - {None}
    return names.pop() if len(names) == 1 else None


def _java_method(image: Image, place: int) -> str | None:
    """A JNINativeMethod is a name, a signature and the function."""
    name, signature = (string_at(image, image.pointer_at(place - words * image.word_size)) for words in (2, 1))
    return name if name and signature and _identifier.fullmatch(name) and _java_signature.fullmatch(signature) else None


def _python_method(image: Image, place: int) -> str | None:
    """A PyMethodDef is a name, the function, its flags, and its documentation."""
    word = image.word_size
    name, flags, documentation = (image.pointer_at(place + words * word) for words in (-1, 1, 2))
    if flags & ~_PYTHON_BINDINGS not in _PYTHON_CALLS or (documentation and not string_at(image, documentation)):
        return None
    text = string_at(image, name)
    return text if text and _identifier.fullmatch(text) and image.exports_any("PyInit_") else None


def class_of(image: Image, places: list[int]) -> str | None:
    """The class whose method the function is. A method that is inherited stands in the vtable of each heir too."""
    classes = {found for place in places[:_MOST_TABLES] if (found := _type_info_above(image, place))}
    lineages = [set(_with_ancestors(image, each)) for each in classes]
    shared = set.intersection(*lineages) if lineages else set()
    # An abstract class may have no vtable left, so the owner is the nearest ancestor that they all have.
    owner = max(sorted(shared), key=lambda each: len(set(_with_ancestors(image, each))), default=None)
    return _class_name(image, owner) if owner else None


def _type_info_above(image: Image, place: int) -> int | None:
    """A vtable has the class's RTTI just before its first method."""
    for slot in range(place - image.word_size, place - _MOST_SLOTS * image.word_size, -image.word_size):
        value, target = image.pointer_at(slot), image.slot_target(slot)
        if target and target.address is None:
            continue  # A method from another library, or __cxa_pure_virtual.
        if not image.holds_code_at(code_address(image, value)):
            return value if _class_name(image, value) else None
    return None


def _class_name(image: Image, type_info: int) -> str | None:
    """RTTI is a vtable's pointer, the mangled name, and then the bases. gcc puts `*` before a file's own class."""
    mangled = (string_at(image, image.pointer_at(type_info + image.word_size)) or "") if type_info else ""
    if not re.match(r"\*?(?:\d|N|St|Z)", mangled):
        return None
    lead, _, name = demangle(f"_ZTS{mangled.removeprefix('*')}").partition("typeinfo name for ")
    return None if lead else name


def _with_ancestors(image: Image, type_info: int) -> Iterator[int]:
    word, lineage = image.word_size, [type_info]
    for each in lineage:
        yield each
        bases = [image.pointer_at(each + 2 * word)]
        if not _class_name(image, bases[0]):
            # With several bases there are flags and a count, and then each base with its offset.
            count = int.from_bytes(image.read(each + 2 * word + 4, 4), "little")
            listed = range(count if count < _MOST_ANCESTORS else 0)
            bases = [image.pointer_at(each + 2 * word + 8 + 2 * word * number) for number in listed]
        if len(lineage) < _MOST_ANCESTORS:
            lineage += [base for base in bases if base not in lineage and _class_name(image, base)]
