"""For `analyze`: finds the instruction behind a SIGILL whose report shows none, in the libraries that the user gave."""

import re
from itertools import islice
from typing import NamedTuple

from crashtriage import limits
from crashtriage.binaries.demangle import demangle
from crashtriage.binaries.image import Image, Symbol
from crashtriage.gate.guards.checks import PackageChecks
from crashtriage.gate.instructions import STARTING, InstructionCheck
from crashtriage.gate.library import Library, Node, link
from crashtriage.gate.scan.result import ID_REGISTER
from crashtriage.isa.calls import decoder_of
from crashtriage.isa.candidates import candidates
from crashtriage.isa.cpus import Machine, machine_named
from crashtriage.isa.tables import OLDEST_CPUS, family_of
from crashtriage.model import Cpu, Crash, Frame, Instruction, Reach
from crashtriage.model.instructions import Suspicion
from crashtriage.model.reported import innermost_name
from crashtriage.names import bare_name, last_identifier
from crashtriage.symbols.provider import UNKNOWN_LOAD_ADDRESS
from crashtriage.workers import Workers

_MOST_CANDIDATES = 20
_LONGEST_FUNCTION = 1 << 16


class Moment(NamedTuple):
    """What the report says of when it happened."""

    # A library was being loaded. None if the report has no stack to tell by.
    is_loading: bool | None
    # The Python package whose code ran.
    package: str | None


class _Unguarded(NamedTuple):
    """The instructions of one finding of the audit."""

    library: Library
    addresses: list[int]
    reach: Reach
    entry: str
    nodes: list[Node]

    @property
    def way(self) -> list[str]:
        names = [library.function_name(start) or f"{start:#x}" for library, start in self.nodes]
        return names if self.entry in names[:1] else [self.entry, *names]


class Suspects:
    """Remembers each audit, since a log may hold the same crash many times."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._audits: dict[tuple[Image, ...], list[_Unguarded]] = {}

    def add_to(self, crash: Crash, given: list[Image], moment: Moment) -> None:
        """Sets `candidates`; `suspicion`, if one of them stands out; and `instruction`, if that leaves no doubt."""
        frame = crash.faulting_frame
        images = self._fitting(crash, frame, given, moment)
        address = crash.signal.fault_address or (frame.pc if frame else None)
        if address:
            self._by_page_offset(crash, frame, images, address, moment)
        elif frame and frame.function:
            self._by_function(crash, images)
        else:
            self._by_audit(crash, images, moment)
        if crash.suspicion and crash.suspicion.is_exact:
            crash.instruction = crash.candidates[0]
            crash.warnings = [each for each in crash.warnings if not each.text.endswith(UNKNOWN_LOAD_ADDRESS)]
        if crash.suspicion:
            image = next(image for image in images if innermost_name(image.label) == crash.candidates[0].module)
            crash.arch = crash.arch or image.arch
            crash.cpu = self._machine.get(family_of(crash.arch) or "") or crash.cpu

    def _fitting(self, crash: Crash, frame: Frame | None, images: list[Image], moment: Moment) -> list[Image]:
        """Those that the crash can have been in."""
        images = [image for image in images if image.has_code and family_of(image.arch)]
        if crash.arch:
            images = [image for image in images if image.arch == crash.arch]
        elif self._machine:
            images = [image for image in images if family_of(image.arch) in self._machine]
        if frame and frame.module:
            named = [image for image in images if frame.module in (innermost_name(image.label), image.own_name())]
            return [] if frame.symbols == "build-id-mismatch" else named
        return _without_other_wheels(images, moment.package) if moment.package else images

    def _by_page_offset(
        self, crash: Crash, frame: Frame | None, images: list[Image], address: int, moment: Moment
    ) -> None:
        found = candidates(address, crash.arch, images, self._machine)
        if frame and frame.function and (alike := [each for each in found if _is_named(each.function, frame.function)]):
            found = alike
        elif frame and frame.function and not frame.module:
            # Nothing but its name says that the frame is in one of these libraries.
            found = [each for each in found if not each.function] if len(images) == 1 else []
        crash.candidates = found[:_MOST_CANDIDATES]
        is_placed = bool(frame and (frame.module or frame.function))
        if not (is_placed or self._machine) or not any(each.kind == "extension" for each in found):
            return
        if len(found) == 1 and is_placed:
            crash.suspicion = Suspicion("page-offset", [], is_exact=True)
            return
        # Among many kernels, one lies at any page offset by chance. So the audit must also have seen no guard.
        most_bytes = limits.AUDITED_FOR_CRASH_BYTES if moment.is_loading else limits.AUDITED_FOR_CRASH_BYTES // 16
        matches = [
            (candidate, each)
            for each in self._unguarded(crash, images, most_bytes)
            if len(found) == 1 or (each.reach in STARTING and moment.is_loading is not False)
            for candidate in found
            if candidate.module == each.library.name and candidate.address in each.addresses
        ]
        if matches:
            first, finding = matches[0]
            crash.candidates = [first, *(each for each in found if each is not first)][:_MOST_CANDIDATES]
            stands_alone = len(matches) == 1 and bool(moment.is_loading or finding.reach == "at-load")
            way = finding.way if finding.reach in STARTING else []
            crash.suspicion = Suspicion("page-offset", way, len(found) == 1 or stands_alone, moment.is_loading)

    def _by_audit(self, crash: Crash, images: list[Image], moment: Moment) -> None:
        """With no start-up code to suspect, the candidates are what has no guard, and none stands out."""
        if moment.is_loading is False and not self._machine:
            return
        found = self._unguarded(crash, images, limits.AUDITED_FOR_CRASH_BYTES)
        starting = [each for each in found if each.reach in STARTING and moment.is_loading is not False]
        if any(stack.role == "python" for stack in crash.stacks):
            starting = [each for each in starting if _may_run_in_python(each)]
        # Had a start-up instruction been the one, the program would not have come as far as the report shows.
        shown = starting or [each for each in found if each.reach != "at-load" and self._machine]
        crash.candidates = [
            _instruction(each.library.image, each.addresses[0], self._machine) for each in shown[:_MOST_CANDIDATES]
        ]
        if starting:
            crash.suspicion = Suspicion("start-up", starting[0].way, starting[0].reach == "at-load", moment.is_loading)

    def _by_function(self, crash: Crash, images: list[Image]) -> None:
        """gdb leaves out the pc where it is at the start of a line, and for a frame that is inlined."""
        frames = crash.frames[crash.frames.index(crash.faulting_frame) :] if crash.faulting_frame else []
        for frame in frames:
            if frame.pc is not None or not frame.function:
                return
            places = [(image, symbol) for image in images for symbol in _functions_named(image, frame.function)]
            if found := [each for place in places for each in self._lacking_in(*place)]:
                crash.candidates = found[:_MOST_CANDIDATES]
                crash.suspicion = Suspicion("function", [], is_exact=len(found) == 1)
            if places:
                return

    def _lacking_in(self, image: Image, function: Symbol) -> list[Instruction]:
        code = range(function.address, function.address + min(function.size, _LONGEST_FUNCTION))
        decoder, cpu = decoder_of(image, code, code.start), self._machine.get(family_of(image.arch) or "")
        decoded = decoder.instructions(image.read(code.start, len(code)), code.start, cpu) if decoder else ()
        newer = (each for each in decoded if each.extension and not (cpu and each.extension in cpu.has))
        return [_instruction(image, each.address or 0, self._machine) for each in islice(newer, _MOST_CANDIDATES)]

    def _unguarded(self, crash: Crash, images: list[Image], most_bytes: int) -> list[_Unguarded]:
        """The surest first, and those in the order in which they would run, as far as that can be told."""
        if sum(code.stop - code.start for image in images for code in image.code_ranges()) > most_bytes:
            crash.warn(
                "not-audited", "the libraries are too large to search their start-up code; run `crashtriage audit`"
            )
            return []
        if (key := tuple(images)) not in self._audits:
            libraries = [Library(image) for image in images]
            link(libraries)
            # A library has fewer dependencies than any that depends on it, and its constructors run first.
            libraries.sort(key=lambda library: len(library.dependencies))
            found = []
            for arch in dict.fromkeys(image.arch for image in images):
                family = family_of(arch) or ""
                cpu = self._machine.get(family) or machine_named(OLDEST_CPUS[family])[family]
                found += _audit([library for library in libraries if library.image.arch == arch], cpu)
            self._audits[key] = found
        return self._audits[key]


def _without_other_wheels(images: list[Image], package: str) -> list[Image]:
    """Their libraries say nothing of a crash in this package."""
    in_package = re.compile(rf"(?i)[/!]{re.escape(package)}(?:\.libs)?/")
    archives = {image: image.label.partition("!")[0] for image in images}
    own = {archives[image] for image in images if in_package.search(image.label)}
    return [image for image in images if archives[image] in own or not archives[image].endswith(".whl")]


def _may_run_in_python(found: _Unguarded) -> bool:
    is_in_program = bool(found.nodes and found.nodes[0][0].image.entry_point())
    return not is_in_program and (found.entry == "constructor" or found.entry.startswith("PyInit"))


def _audit(libraries: list[Library], cpu: Cpu) -> list[_Unguarded]:
    for library in libraries:
        library.read_code(lambda share: None, [cpu], Workers())
    check, found = InstructionCheck(libraries, cpu, PackageChecks(), emulate=False), []
    for library in libraries:
        for reached in check.reached(library):
            if reached.reach != "guarded" and reached.extension != ID_REGISTER:
                entry, way = check.way_to(library, reached.addresses[0]) or ("", [])
                found.append(_Unguarded(library, reached.addresses, reached.reach, entry, way))
    # A wheel may also hold libraries and programs that none of its modules loads.
    modules = [library for library in libraries if any(entry.is_of_module for entry in library.entries)]
    loaded = {each for module in modules for each in (module, *module.dependencies)}
    return sorted(found, key=lambda each: (each.reach not in STARTING, each.library not in loaded, each.reach))


def _instruction(image: Image, address: int, machine: Machine) -> Instruction:
    function = image.function_start(address) or address
    decoder = decoder_of(image, range(function, address + 1), address)
    assert decoder is not None
    found = decoder.instruction(image.read(address, decoder.longest), address, machine.get(decoder.family))
    locations, _ = image.locate(address)
    found.module, found.origin = innermost_name(image.label), "binary"
    found.function = locations[-1].function if locations else None
    return found


def _functions_named(image: Image, printed: str) -> list[Symbol]:
    word = last_identifier(printed)
    return [each for each in image.symbols() if word in each.name and _is_named(demangle(each.name), printed)]


def _is_named(function: str | None, printed: str) -> bool:
    """A debugger may print it without its parameters, and without the suffix of a compiler's copy."""
    return function is not None and bare_name(function).partition(".")[0] == bare_name(printed).partition(".")[0]
