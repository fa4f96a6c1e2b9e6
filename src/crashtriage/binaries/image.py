"""The one interface to a program or a library, whatever its file format."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from crashtriage.integers import align_down
from crashtriage.model import Location, Notice, SymbolState

if TYPE_CHECKING:
    from crashtriage.binaries.frame_rules import FrameRule
    from crashtriage.binaries.source import Function

T = TypeVar("T")
Part = Literal["code", "names"]
_PAGE = 4096
# What lies at an address on ARM, where code of two encodings and constants are mixed.
Region = Literal["arm", "thumb", "arm64", "data"]


class Segment(NamedTuple):
    """A part of the file that the loader maps."""

    address: int
    offset: int
    size: int
    is_executable: bool
    is_writable: bool = False
    # With the zeros that the loader adds behind its bytes.
    memory_size: int = 0
    alignment: int = 0


class Symbol(NamedTuple):
    """A function or a variable. Its name is still mangled, and its size is 0 if the file does not give one."""

    name: str
    address: int
    size: int
    is_thumb: bool = False


class SlotTarget(NamedTuple):
    """The symbol whose address the loader writes to a slot. `address` is None for one from another library."""

    name: str
    address: int | None


# A target's address; a copy of its bytes; or, for a thread-local, its module, its offset in that module's block, its
# offset from the thread pointer, or a function and an argument that give the last.
RelocationKind = Literal["address", "copy", "tls-module", "tls-offset", "tls-from-thread", "tls-descriptor"]


class Export(NamedTuple):
    """A function or a variable that other libraries can use."""

    address: int
    size: int = 0
    # The address is that of a function that returns the real one (an ifunc).
    is_resolver: bool = False


class Relocation(NamedTuple):
    """Something that the loader writes."""

    place: int
    kind: RelocationKind
    # None where the target is in this image and has no symbol.
    name: str | None
    # None for a target in another library.
    target: Export | None
    addend: int = 0
    # The target may be missing, and its address is then 0.
    is_weak: bool = False


class Image(ABC):
    """One build of a program or a library, which may be spread over several files.

    Addresses are the file's own, before the loader moves it. No method raises on a damaged file: it gives what can be
    read, and adds to `notices`. A format implements the abstract methods, and overrides the others as far as it can.
    """

    def __init__(self, label: str, arch: str | None, word_size: int, build_id: str | None) -> None:
        # The files that the code and the names come from, for messages.
        self.label = self.names_label = label
        self.arch = arch
        self.word_size = word_size
        self.build_id = build_id
        self.notices: list[Notice] = []
        # False for a file of symbols alone, which knows where the code lies but does not hold it.
        self.has_code = False
        # It has no more names than the loader needs.
        self.is_stripped = False
        # It is always loaded at its own addresses.
        self.is_fixed = False
        self.segments: list[Segment] = []
        # What another copy of the build could add.
        self.lacks: frozenset[Part] = frozenset()

    def joined_with(self, other: "Image") -> "Image":
        """The best of two copies of one build."""
        return self

    # Names

    @abstractmethod
    def locate(self, address: int) -> tuple[list[Location], SymbolState]:
        """What is at the address, demangled and innermost first; and where the names came from, or why none did."""

    @abstractmethod
    def symbol_at(self, address: int) -> Symbol | None:
        """The function that holds the address."""

    @abstractmethod
    def symbols(self) -> list[Symbol]:
        """Every function that has a name."""

    def names_at(self, address: int) -> list[str]:
        """All the symbols of the function that holds the address, without their versions."""
        symbol = self.symbol_at(address)
        return [symbol.name] if symbol else []

    def variables_named(self, names: tuple[str, ...]) -> list[int]:
        """The addresses of these global variables."""
        return []

    def exports_any(self, prefix: str) -> bool:
        """Whether a name that it exports or imports begins so."""
        return False

    def variable_at(self, address: int) -> Symbol | None:
        """The global variable that holds the address."""
        return None

    def source_function(self, address: int) -> "Function | None":
        """What debug information says of the function that holds the address."""
        return None

    def attempt(self, read: Callable[[], T]) -> T | None:
        """What `read` gives, which uses a source function; or, if the file is damaged, None and a notice."""
        return read()

    def own_name(self) -> str | None:
        """The name by which other libraries ask for this one."""
        return None

    # Code

    @abstractmethod
    def code_ranges(self) -> list[range]:
        """Where the code lies."""

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes, as they are before the loader changes any."""
        return b""

    def text_address(self) -> int | None:
        """The start of the main section of code, which is what a debugger lists for a library."""
        return None

    def described_functions(self) -> list[range]:
        """The functions whose start and end an unwind table gives. Stripping leaves those in place."""
        return []

    def unwind_starts(self) -> list[int]:
        """The same, also from a table that gives no ends."""
        return []

    def unwind_range(self, address: int) -> range | None:
        """The code that the unwind table's entry for the address covers. On 32-bit ARM it can be several functions."""
        return None

    def frame_rule(self, address: int) -> "FrameRule | None":
        """How to find the caller while the pc is at the address."""
        return None

    def region_at(self, address: int) -> Region | None:
        """None unless the file marks its regions."""
        return None

    # What the loader does

    def dynamic_address(self) -> int | None:
        """Of the table that the loader reads. The loader's own list has it too, so it tells most builds apart."""
        return None

    def constructors(self) -> list[int]:
        """The functions that run when it is loaded."""
        return []

    def entry_point(self) -> int | None:
        """Where a program begins. None for a library."""
        return None

    def needed_libraries(self) -> list[str]:
        """The names of the libraries that are loaded with it."""
        return []

    def is_static_program(self) -> bool:
        return bool(self.entry_point()) and not self.needed_libraries()

    def exports(self) -> dict[str, Export]:
        return {}

    def imported_slots(self) -> dict[int, str]:
        """By each place to which the loader writes an address in another library, the name of what is there."""
        return {}

    def relocations(self) -> Iterable[Relocation]:
        return ()

    def thread_data(self) -> Segment | None:
        """What each thread's thread-local variables start as."""
        return None

    def resolvers(self) -> list[int]:
        """The functions that the loader calls to choose among several versions of another (ifuncs)."""
        return []

    def stub_ranges(self) -> list[range]:
        """Where the stubs lie through which calls reach other libraries (the PLT)."""
        return []

    def slot_table_address(self) -> int:
        """The start of the slots that those stubs jump through (the GOT); 0 if there are none."""
        return 0

    def slot_target(self, slot: int) -> SlotTarget | None:
        return None

    def slot_value(self, slot: int) -> int | None:
        """The address in this image that the loader writes to a place, if it writes one."""
        return None

    def is_slot(self, address: int) -> bool:
        """Whether it lies in the GOT, which only the loader writes to."""
        return False

    def pointer_at(self, place: int) -> int:
        """The word at a place once the loader has relocated it, as if the image were loaded at its own addresses."""
        value = self.slot_value(place)
        return int.from_bytes(self.read(place, self.word_size), "little") if value is None else value

    def places_holding(self, pointer: int) -> list[int]:
        """The places in the image's data for which `pointer_at` gives this address."""
        return []

    # What follows from the rest

    @cached_property
    def function_starts(self) -> list[int]:
        """In order, whether they have names or not."""
        return sorted({*self.unwind_starts(), *(symbol.address for symbol in self.symbols())})

    def function_start(self, address: int) -> int | None:
        """The start of the function that holds the address or, in stripped code, of the nearest one below it."""
        if symbol := self.symbol_at(address):
            return symbol.address
        index = bisect_right(self.function_starts, address)
        return self.function_starts[index - 1] if index else None

    @property
    def first_address(self) -> int:
        """Of the page that the start of the file is loaded into."""
        return align_down(self.segments[0].address, _PAGE) if self.segments else 0

    def holds_code_at(self, address: int) -> bool:
        return any(address in code for code in self.code_ranges())

    def code_segment(self) -> Segment | None:
        return next((segment for segment in self.segments if segment.is_executable), None)

    def address_of_offset(self, offset: int) -> int | None:
        """Where a byte of the file is loaded. A page that two segments share counts as the code's."""
        for segment in sorted(self.segments, key=lambda segment: not segment.is_executable):
            if 0 <= offset - segment.offset < segment.size:
                return offset - segment.offset + segment.address
        return None
