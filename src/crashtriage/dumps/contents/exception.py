"""The type of the C++ exception that ended a thread (the Itanium C++ ABI, section 2.2).

Only the type is read. An exception's own text is the program's data.
"""

import re
from contextlib import suppress
from typing import NamedTuple

from crashtriage.binaries.demangle import demangle
from crashtriage.dumps.address_space import AddressSpace
from crashtriage.model.frames import Thread

_NEAR_THE_TOP = 24
_SEARCHED_WORDS = 4096
_LONGEST_NAME = 1024
_MOST_HOLDERS = 1000
_TERMINATION = r"terminate|__cxa_(?:re)?throw|__gxx_personality"
_CPP_LIBRARY = r"lib(?:std)?c\+\+"
# An exception that has been thrown again from a std::exception_ptr only points to the first, and ends its class in 1.
_DEPENDENT = 1


class _Layout(NamedTuple):
    """How far before the unwinder's own header each field lies. The thrown object follows that header."""

    type: int
    handlers: int
    references: dict[bytes, int]
    header_bytes: int


_WIDE = _Layout(80, 40, {b"GNUCC++": 96, b"CLNGC++": 88}, 32)
_LAYOUTS = {"x86_64": _WIDE, "arm64": _WIDE, "arm": _Layout(32, 12, {b"GNUCC++": 40, b"CLNGC++": 36}, 88)}


def type_in_flight(space: AddressSpace, thread: Thread) -> str | None:
    """The runtime has a pointer to it in thread-local storage, but several more lie in its frames on the stack."""
    layout = _LAYOUTS.get(space.arch)
    if not layout or not _is_terminating(space, thread):
        return None
    stack = space.memory.words(thread.registers[space.registers.sp], _SEARCHED_WORDS)
    for pointer in dict.fromkeys(map(space.untagged, [*thread.registers.values(), *stack])):
        # It may point to that header, to the object behind it, or to the runtime's header before it.
        for header in (pointer, pointer - layout.header_bytes, pointer + layout.type):
            with suppress(LookupError):
                if name := _type_of(space, layout, header):
                    return name
    return None


def _is_terminating(space: AddressSpace, thread: Thread) -> bool:
    """A program may as well abort for its own reasons, while it handles an exception."""
    top = thread.frames[:_NEAR_THE_TOP]
    if any(re.search(_TERMINATION, space.symbol_at((frame.pc or 0) - 1)) for frame in top):
        return True
    caller = next((frame for frame in top if frame.module != top[0].module), None)
    return caller is not None and re.match(_CPP_LIBRARY, caller.module or "") is not None


def _type_of(space: AddressSpace, layout: _Layout, header: int) -> str | None:
    memory = space.memory
    kind = memory.read(header, 8) if header % memory.word_size == 0 else b""
    # ARM's ABI has the class as a string, and the others as a number.
    vendor = next((order for order in (kind, kind[::-1]) if order[:7] in layout.references), None)
    if not vendor or not 0 < memory.integer_at(header - layout.handlers, 4) < _MOST_HOLDERS:
        return None
    if vendor[7:] == bytes([_DEPENDENT]):
        header = space.untagged(memory.word_at(header - layout.type)) - layout.header_bytes
    # An exception that was caught long ago can still lie in freed memory.
    if not 0 < memory.integer_at(header - layout.references[vendor[:7]], 4) < _MOST_HOLDERS:
        return None
    type_info = memory.word_at(header - layout.type)
    address = space.untagged(int.from_bytes(space.read(type_info + memory.word_size, memory.word_size), "little"))
    if not (place := space.place_of(address)):
        return None
    # A leading star marks a type that is private to its file.
    mangled = space.read(address, _LONGEST_NAME).partition(b"\0")[0].lstrip(b"*").decode("ascii", "replace")
    if not mangled and place.image and (symbol := place.image.variable_at(place.address)):
        mangled = symbol.name.removeprefix("_ZTS")
    readable = demangle(f"_ZTS{mangled}")
    return readable.removeprefix("typeinfo name for ") if readable.startswith("typeinfo name") else None
