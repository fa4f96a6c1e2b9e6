"""The address space of the process: what is mapped where, and the bytes that can be read."""

from bisect import bisect_right
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple, Protocol


class Mapping(NamedTuple):
    """A range of the address space; `end` is exclusive. `name` is empty for anonymous memory."""

    start: int
    end: int
    # Such as "r-x".
    permissions: str | None
    # Where `start` is in the mapped file.
    offset: int | None
    name: str
    report_line: int | None = None


class Module(NamedTuple):
    """A file that the process had mapped, such as a program or a library. One of its two addresses is known."""

    path: str
    # The address of the file's first byte.
    start: int | None = None
    # The address of its .text section.
    text_start: int | None = None
    build_id: str | None = None

    # The rest is known only of a stopped process.
    end: int | None = None
    # What the loader added to the file's own addresses.
    bias: int | None = None
    # The address of its dynamic section.
    dynamic: int | None = None
    # Where it lies in the APK that `path` names.
    apk_offset: int | None = None
    # The whole file, for one that no path leads to, such as the kernel's vdso.
    contents: bytes | None = None
    # The process is on this machine now.
    is_running: bool = False


def mapping_at(mappings: list[Mapping], address: int) -> Mapping | None:
    """The mappings must be in the order of their addresses."""
    index = bisect_right(mappings, address, key=attrgetter("start"))
    return mappings[index - 1] if index and address < mappings[index - 1].end else None


def module_at(modules: list[Module], address: int) -> Module | None:
    """The modules must be those of a stopped process, in the order of their addresses."""
    index = bisect_right(modules, address, key=lambda module: module.start or 0)
    return modules[index - 1] if index and address < (modules[index - 1].end or 0) else None


class Code(NamedTuple):
    """Bytes that the report shows around the pc, which is at `data[pc_index]`."""

    data: bytes
    pc_index: int
    report_line: int | None


class Memory(Protocol):
    """The memory of a stopped process, whether it is held here or read from a dump when it is asked for."""

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes: fewer where the known memory ends, and none if the address itself is not known."""


@dataclass(slots=True)
class MemoryBlocks:
    """The pieces of memory that a report shows, each as its address and its bytes."""

    blocks: list[tuple[int, bytes]] = field(default_factory=list)

    def add(self, address: int, data: bytes) -> None:
        """Bytes that continue the last block are joined to it, as the rows of a hex dump are."""
        if self.blocks:
            start, known = self.blocks[-1]
            if address == start + len(known):
                self.blocks[-1] = (start, known + data)
                return
        self.blocks.append((address, data))

    def read(self, address: int, size: int) -> bytes:
        for start, data in self.blocks:
            if start <= address < start + len(data):
                return data[address - start : address - start + size]
        return b""
