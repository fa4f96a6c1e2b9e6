"""Starts a package as its CPU would: each library's constructors in the loader's order, and then its init."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, suppress

import unicorn

from crashtriage.gate.emulation.machine import STACK_TOP, Machine, Stop
from crashtriage.gate.emulation.outcome import Fault, Outcome
from crashtriage.gate.emulation.process import Ending, Process
from crashtriage.gate.entries import Entry
from crashtriage.gate.library import Library, Node, node_of
from crashtriage.gate.subject import Subject
from crashtriage.integers import words_in
from crashtriage.isa.calls import code_address
from crashtriage.model import Cpu

_MOST_STACK_BYTES = 1 << 18
_LONGEST_CALL = 6


def emulate_start(subjects: list[Subject], cpu: Cpu) -> dict[Library, Outcome]:
    """Only the libraries that have, or load, something that the CPU lacks are started."""
    by_library = {subject.library: subject for subject in subjects}
    wanted = [
        library
        for library in by_library
        if any(by_library[each].lacking.by_function for each in (library, *library.dependencies))
    ]
    programs = [library for library in wanted if library.image.entry_point()]
    outcomes: dict[Library, Outcome] = {}
    # Each program gets a process of its own, and the libraries share one.
    for firsts in [*([program] for program in programs), [each for each in wanted if each not in programs]]:
        loaded = list(dict.fromkeys(each for first in firsts for each in (first, *first.dependencies)))
        counted = {library: Outcome() for library in loaded if library not in outcomes}
        outcomes |= counted
        if loaded:
            _run_process([by_library[library] for library in loaded], cpu, outcomes, counted)
    return {library: outcomes.get(library, Outcome()) for library in by_library}


def _run_process(
    subjects: list[Subject], cpu: Cpu, outcomes: dict[Library, Outcome], counted: dict[Library, Outcome]
) -> None:
    """`counted` leaves out the libraries that an earlier process has started too."""
    # A library has fewer dependencies than any that depends on it.
    libraries = sorted((subject.library for subject in subjects), key=lambda library: len(library.dependencies))
    runs = [(library, entry) for library in libraries for entry in _runnable(library, library is subjects[0].library)]
    runs.sort(key=lambda run: run[1].name != "constructor")
    for library, _ in runs:
        counted.get(library, Outcome()).started += 1
    # If they cannot even be loaded, none has run to its end, and the summary says so.
    with suppress(Stop, unicorn.UcError), closing(Machine(libraries[0].image.arch or "")) as machine:
        process = Process(machine, subjects, cpu)
        for library, entry in runs:
            ending = _run_entry(process, library, entry)
            counted.get(library, Outcome()).ended += bool(ending.has_returned or ending.fault)
            if ending.fault and ending.fault[1] not in (faults := outcomes[ending.fault[0]].faults):
                faults[ending.fault[1]] = Fault(entry.name, _way(process, (library, entry.start), *ending.fault))


def _runnable(library: Library, may_be_program: bool) -> Iterator[Entry]:
    """A JNI method cannot be called without its arguments."""
    entry_point = library.image.entry_point() if may_be_program else None
    # A static program calls its constructors itself, once it has set up its C library.
    if not (may_be_program and library.image.is_static_program()):
        yield from (entry for entry in library.entries if entry.name != "main" and not entry.name.startswith("Java_"))
    if entry_point:
        yield Entry(code_address(library.image, entry_point), "main", entry_point)


def _run_entry(process: Process, library: Library, entry: Entry) -> Ending:
    base, runtimes = process.loader.bases[library], process.runtimes
    if version := re.search(r"cpython-3(?P<minor>\d+)", library.name):
        runtimes.python_version = f"3.{version['minor']}".encode()
    try:
        if entry.name == "main":
            return process.start_program(base + entry.pointer, base + library.image.first_address)
        if entry.name == "constructor":
            return process.call(base + entry.pointer, process.kernel.main_arguments)
        first = runtimes.java_vm if entry.name == "JNI_OnLoad" else runtimes.module
        return process.call(base + entry.pointer, [first, runtimes.new_object(), runtimes.new_object()])
    except (Stop, unicorn.UcError):
        return Ending()


def _way(process: Process, entry: Node, library: Library, address: int) -> list[Node]:
    """Goes up the stack. A word there counts if it returns to a direct call of the function below."""
    machine = process.machine
    way = [(library, library.layout.function_at(address).start)]
    try:
        stack = machine.read(machine.stack_pointer, min(max(STACK_TOP - machine.stack_pointer, 0), _MOST_STACK_BYTES))
        words = [machine.return_address, *words_in(stack, machine.word)]
    except unicorn.UcError:
        words = []
    for word in words:
        if way[-1] != entry and (place := process.loader.library_at(word)) and _calls(*place) == way[-1]:
            way.append((place[0], place[0].layout.function_at(place[1] - 2).start))
    return way[::-1] if way[-1] == entry else [entry, *way[::-1]]


def _calls(library: Library, return_address: int) -> Node | None:
    sites = library.scan.branch_sites
    index = bisect_left(sites, return_address - 1) - 1
    if index < 0 or return_address - sites[index] > _LONGEST_CALL:
        return None
    callee = library.calls.callee_at(library.scan.branch_targets[index])
    return None if callee is None else node_of(library, callee)
