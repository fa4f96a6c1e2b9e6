"""One program or library under audit, and the package in which its imports are looked up."""

import posixpath
from collections.abc import Iterable
from functools import cached_property, lru_cache

from crashtriage.binaries.demangle import demangle
from crashtriage.binaries.image import Export, Image
from crashtriage.gate.calls import Callee, CallGraph
from crashtriage.gate.entries import Entry, entries
from crashtriage.gate.functions import EXIT, Function
from crashtriage.gate.layout import Layout
from crashtriage.gate.references import References
from crashtriage.gate.scan import scan
from crashtriage.gate.scan.result import Progress, Scan
from crashtriage.isa.calls import code_address, never_returns
from crashtriage.model import Cpu
from crashtriage.model.reported import innermost_name
from crashtriage.workers import Workers

ASSUMED_ON_X86 = ("cmov", "mmx", "sse", "sse2")
_FUNCTIONS_KEPT = 64
# A function that only reports an error and stops is no longer than this.
_LONGEST_FATAL_FUNCTION = 1024
_DEEPEST_FATAL_CALL = 3


class Library:
    """All that is known of it whatever the CPU. Each part is worked out when it is first needed."""

    def __init__(self, image: Image, other_names: Iterable[str] = ()) -> None:
        self.image = image
        self.name = innermost_name(image.label)
        # By which other libraries may ask for it.
        self.names = {self.name, *other_names, image.own_name() or self.name}
        # Those of the package that are loaded with it, in the order in which its imports are looked up.
        self.dependencies: list[Library] = []
        self.scan = Scan()
        self.function = lru_cache(_FUNCTIONS_KEPT)(self._function)
        self._returns_by_start: dict[int, bool] = {}
        self._depth = 0

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.image)

    def read_code(self, progress: Progress, cpus: list[Cpu], workers: Workers) -> None:
        has_assumed = all(cpu.supports(name) for cpu in cpus for name in ASSUMED_ON_X86)
        self.scan = scan(self.layout, progress, workers, has_assumed=has_assumed)

    @cached_property
    def entries(self) -> list[Entry]:
        return entries(self.layout)

    @cached_property
    def calls(self) -> CallGraph:
        """Making it also tells the layout where more functions begin."""
        self.layout.add_starts(entry.start for entry in self.entries)
        self.layout.note_pointers(entry.pointer for entry in self.entries)
        return CallGraph(self.layout, self.scan)

    @cached_property
    def references(self) -> References:
        return References(self.layout)

    def function_name(self, address: int) -> str | None:
        """None in stripped code."""
        if symbol := self.image.symbol_at(address):
            return demangle(symbol.name)
        locations, _ = self.image.locate(address)
        return locations[-1].function if locations else None

    def text_at(self, address: int) -> str:
        """Of the instruction there."""
        decoder = self.layout.decoder_at(address)
        code = self.image.read(address, decoder.longest)
        return decoder.operation(code, address).text if code else ""

    def imported(self, name: str) -> "tuple[Library, Export] | None":
        """None unless it comes from the package."""
        for library in self.dependencies:
            if export := library.image.exports().get(name):
                return library, export
        return None

    def _function(self, start: int) -> Function:
        return Function(self.layout, self.calls, start, self._returns)

    def _returns(self, callee: Callee) -> bool:
        if isinstance(callee, str):
            return not never_returns(callee)
        if callee not in self._returns_by_start:
            if len(self.layout.function_at(callee)) > _LONGEST_FATAL_FUNCTION or self._depth >= _DEEPEST_FATAL_CALL:
                return True
            self._returns_by_start[callee] = True  # Ends a recursion.
            self._depth += 1
            self._returns_by_start[callee] = any(
                EXIT in following for following in self._function(callee).successors.values()
            )
            self._depth -= 1
        return self._returns_by_start[callee]


# A function of a package: its library, and its start.
Node = tuple[Library, int]


def node_of(library: Library, callee: Callee) -> Node | None:
    """None for an import from outside the package, and for one that a resolver chooses."""
    if isinstance(callee, int):
        return library, callee
    found = library.imported(callee)
    if not found or found[1].is_resolver:
        return None
    return found[0], code_address(found[0].image, found[1].address)


def link(libraries: list[Library]) -> None:
    """Sets the `dependencies` of each. Of several files with a wanted name, the nearest is taken."""
    by_name: dict[tuple[str | None, str], list[Library]] = {}
    for library in libraries:
        for name in library.names:
            by_name.setdefault((library.image.arch, name), []).append(library)

    def needed_by(library: Library) -> list[Library]:
        def nearness(other: Library) -> int:
            return len(posixpath.commonprefix([library.image.label, other.image.label]))

        choices = (by_name.get((library.image.arch, innermost_name(name))) for name in library.image.needed_libraries())
        return [max(files, key=nearness) for files in choices if files]

    needed = {library: needed_by(library) for library in libraries}
    for library in libraries:
        loaded = [library]
        for each in loaded:
            loaded += [other for other in dict.fromkeys(needed[each]) if other not in loaded]
        library.dependencies = loaded[1:]
