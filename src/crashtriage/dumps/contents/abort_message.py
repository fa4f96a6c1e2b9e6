"""The message that glibc or bionic leaves for a debugger before it aborts. Each keeps it in a mapping of its own."""

import re
import struct
from contextlib import suppress

from crashtriage import limits
from crashtriage.dumps.address_space import AddressSpace
from crashtriage.dumps.memory import PAGE
from crashtriage.model import base_name

_BIONIC_MAGIC = struct.pack("<QQ", 0xB18E40886AC388F0, 0xC6DFBA755A1DE0B5)
_GLIBC_VARIABLE = ("__abort_msg",)
# Without the library there is no pointer to go by, so the words themselves must be glibc's.
_GLIBC_WORDS = (
    r"(?:[^\n]{1,600}: Assertion `[^\n]*' failed\.|\*\*\* [^\n]{1,200}: terminated|Fatal glibc error: [^\n]*"
    r"|(?:(?:free|malloc|realloc|munmap_chunk)\(\): |double free or |corrupted )[a-z0-9 ().!>-]{1,80})\n"
)


def abort_message(space: AddressSpace, program: int | None) -> str | None:
    """`program` is an address in the program, which may be linked statically."""
    return _by_symbol(space, program) or _by_its_mapping(space)


def _by_symbol(space: AddressSpace, program: int | None) -> str | None:
    libraries = [module.start for module in space.modules if re.match(r"libc[.-]", base_name(module.path))]
    for start in filter(None, libraries or [program]):
        place = space.place_of(start)
        if place and place.image:
            with suppress(LookupError):
                variable = start - place.address + place.image.variables_named(_GLIBC_VARIABLE)[0]
                return _glibc_text(space, space.memory.word_at(variable)).strip()
    return None


def _glibc_text(space: AddressSpace, start: int) -> str:
    """It follows the size of its mapping."""
    size = space.memory.integer_at(start, 4)
    return _text(space, start + 4) if start % PAGE == 0 and size and size % PAGE == 0 else ""


def _by_its_mapping(space: AddressSpace) -> str | None:
    for mapping in space.mappings:
        if mapping.name.startswith("/") or mapping.permissions not in ("rw-", None):
            continue
        if space.memory.read(mapping.start, len(_BIONIC_MAGIC)) == _BIONIC_MAGIC:
            return _text(space, mapping.start + len(_BIONIC_MAGIC) + space.memory.word_size).strip()
        with suppress(LookupError):
            if re.fullmatch(_GLIBC_WORDS, text := _glibc_text(space, mapping.start)):
                return text.strip()
    return None


def _text(space: AddressSpace, address: int) -> str:
    return space.memory.read(address, limits.LINE_BYTES).partition(b"\0")[0].decode("utf-8", "replace")
