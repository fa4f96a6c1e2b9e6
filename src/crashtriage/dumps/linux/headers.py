"""The program headers of an ELF file, be it a core or the first page of a library in memory.

A core can have 65,000 of them and more, which is too many for pyelftools.
"""

import struct
from collections.abc import Callable
from typing import NamedTuple

from crashtriage import limits
from crashtriage.binaries.elf.file import MAGIC, records

LOAD, DYNAMIC, NOTE = 1, 2, 4
_MACHINES = {3: "x86", 40: "arm", 62: "x86_64", 183: "arm64"}
_IS_64_BIT, _LITTLE_ENDIAN = 2, 1
# With this count, the real one is in the first section header.
_TOO_MANY = 0xFFFF
_MOST_HEADERS = 4 * limits.MAPPINGS


class ProgramHeader(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int

    @property
    def permissions(self) -> str:
        return "".join(letter if self.flags & bit else "-" for letter, bit in zip("rwx", (4, 2, 1), strict=True))


def architecture_in(head: bytes) -> str:
    """From the start of an ELF file. Raises ValueError."""
    if len(head) < 64 or not head.startswith(MAGIC):
        raise ValueError("it is cut short inside its header")
    is_wide, arch = head[4] == _IS_64_BIT, _MACHINES.get(int.from_bytes(head[18:20], "little"))
    if not arch or head[5] != _LITTLE_ENDIAN or is_wide != arch.endswith("64"):
        raise ValueError("its processor is none of x86-64, x86, arm64 and 32-bit ARM")
    return arch


def read_headers(read: Callable[[int, int], bytes], most: int = _MOST_HEADERS) -> tuple[str, list[ProgramHeader]]:
    """The architecture and the headers. `read` takes an offset and a size. Raises ValueError."""
    head = read(0, 64)
    arch = architecture_in(head)
    is_wide = arch.endswith("64")
    table, sections, count = struct.unpack_from("<32xQQ8xH" if is_wide else "<28xII8xH", head)
    if count == _TOO_MANY:
        count = int.from_bytes(read(sections + (44 if is_wide else 28), 4), "little") or count
    if is_wide:
        return arch, [ProgramHeader(*row) for row in records("<IIQQ8xQQ8x", read(table, 56 * min(count, most)))]
    rows = records("<III4xIII4x", read(table, 32 * min(count, most)))
    return arch, [ProgramHeader(kind, flags, *place) for kind, *place, flags in rows]
