"""Works out which programs and libraries a process had loaded, from its mappings and its memory."""

from bisect import bisect_left
from itertools import groupby, takewhile

from crashtriage import limits
from crashtriage.binaries.elf.file import build_id_in
from crashtriage.dumps.linux import headers, records
from crashtriage.dumps.linux.link_map import Loaded, loaded_libraries
from crashtriage.dumps.memory import PAGE, Words
from crashtriage.integers import align_down, align_up
from crashtriage.model import Crash, base_name
from crashtriage.model.memory import MemoryBlocks, Module, mapping_at, module_at
from crashtriage.model.registers import REGISTER_FILES

_MOST_HEADERS = 64
_LARGEST_VDSO = 1 << 16
# The list has the loader's name as a pointer into the program's code, which qemu does not dump.
_GLIBC_LOADERS = {"arm64": "/lib/ld-linux-aarch64.so.1", "arm": "/lib/ld-linux-armhf.so.3"}


def add_modules(crash: Crash, auxiliary: records.AuxiliaryVector) -> None:
    """Sets `modules` and the name of the process. The crash must have its memory and its mappings."""
    finder = _Finder(crash, auxiliary)
    finder.add_vdso()
    finder.add_those_with_headers()
    finder.add_listed()
    finder.add_other_code()
    crash.modules = finder.modules
    program = module_at(crash.modules, auxiliary.get(records.AT_PHDR, 0))
    name = base_name(program.path.removesuffix(" (deleted)")) if program else ""
    # Every Android app runs this program, and goes by another name.
    if name and not name.startswith("app_process"):
        crash.process.name = name


class _Finder:
    """Each step adds what the steps before it have not found."""

    def __init__(self, crash: Crash, auxiliary: records.AuxiliaryVector) -> None:
        self._arch = crash.arch or ""
        self._memory = Words(crash.memory or MemoryBlocks(), REGISTER_FILES[self._arch].word_size)
        self._mappings = sorted(crash.mappings, key=lambda mapping: mapping.start)
        self._auxiliary = auxiliary
        self._short_name = crash.process.name
        # In the order of their addresses.
        self.modules: list[Module] = []

    def _add(self, module: Module | None) -> None:
        if module and len(self.modules) < limits.DUMP_MODULES:
            self.modules.insert(bisect_left(self.modules, module.start or 0, key=lambda each: each.start or 0), module)

    def add_vdso(self) -> None:
        start = self._auxiliary.get(records.AT_VDSO, 0)
        if mapping := mapping_at(self._mappings, start):
            contents = self._memory.read(start, min(mapping.end - start, _LARGEST_VDSO))
            self._add(Module("[vdso]", start, build_id=build_id_in(contents), end=mapping.end, contents=contents))

    def add_those_with_headers(self) -> None:
        """A kernel's core has the first page of each ELF file. To read a device's memory could change it."""
        for mapping in self._mappings:
            is_file = mapping.name.startswith("/") and not mapping.name.startswith(("/dev/", "/sys/"))
            if is_file and not module_at(self.modules, mapping.start):
                self._add(self._described_at(mapping.start, mapping.name, mapping.offset))

    def add_listed(self) -> None:
        at_headers = self._auxiliary.get(records.AT_PHDR, 0)
        program, start = module_at(self.modules, at_headers), align_down(at_headers, PAGE)
        listed = loaded_libraries(self._memory, self._mappings, start, program.dynamic if program else None)
        if not program and (mapping := mapping_at(self._mappings, at_headers)):
            path = self._memory.path_at(self._auxiliary.get(records.AT_EXECFN, 0)) or self._short_name or "program"
            if listed:
                self._add(self._as_listed(listed[0]._replace(path=path), start))
            else:
                self._add(self._described_at(start, path) or Module(mapping.name or path, start, end=mapping.end))
        has_glibc = any(library.path.endswith("/libc.so.6") for library in listed)
        for library in listed[1:]:
            is_loader = has_glibc and library.bias == self._auxiliary.get(records.AT_BASE)
            path = library.path or (_GLIBC_LOADERS.get(self._arch, "") if is_loader else "")
            known = module_at(self.modules, library.dynamic)
            if known and "!" in path:
                self.modules[self.modules.index(known)] = known._replace(path=path, apk_offset=None)
            elif not known and path and library.bias < library.dynamic:
                self._add(self._as_listed(library._replace(path=path), library.bias))

    def add_other_code(self) -> None:
        """What is left of a core that is cut short, or whose filter left the headers out."""
        for name, group in groupby(self._mappings, key=lambda mapping: mapping.name):
            parts = [part for part in group if not module_at(self.modules, part.start)]
            is_code = any("x" in part.permissions if part.permissions else ".so" in name for part in parts)
            if is_code and name.startswith("/") and parts[0].offset == 0:
                self._add(Module(name, parts[0].start, end=parts[-1].end))

    def _as_listed(self, library: Loaded, start: int) -> Module:
        first, data = mapping_at(self._mappings, start), mapping_at(self._mappings, library.dynamic)
        # The mapping's name is absolute, and has its links resolved.
        path = first.name if first and first.name.startswith("/") and "!" not in library.path else library.path
        end = data.end if data else library.dynamic
        # The dynamic section is made read-only, and the variables follow it.
        variables = mapping_at(self._mappings, end) if data and data.permissions != "rw-" else None
        end = variables.end if variables and variables.permissions == "rw-" else end
        return self._described_at(start, path) or Module(
            path, start, end=end, bias=library.bias, dynamic=library.dynamic
        )

    def _described_at(self, start: int, path: str, offset: int | None = None) -> Module | None:
        """The module whose ELF header lies there."""
        try:
            _, entries = headers.read_headers(lambda at, size: self._memory.read(start + at, size), _MOST_HEADERS)
        except ValueError:
            return None
        if not (loads := [entry for entry in entries if entry.kind == headers.LOAD]):
            return None
        bias = start - align_down(loads[0].address, PAGE)
        end = align_up(bias + loads[-1].address + loads[-1].memory_size, PAGE)
        if offset is not None:
            end = self._before_other_files(start, end, path)
        notes = (entry for entry in entries if entry.kind == headers.NOTE)
        ids = (build_id_in(self._memory.read(bias + note.address, min(note.file_size, PAGE))) for note in notes)
        dynamic = next((bias + entry.address for entry in entries if entry.kind == headers.DYNAMIC), None)
        apk_offset = offset if path.endswith(".apk") else None
        build_id = next(filter(None, ids), None)
        return Module(path, start, build_id=build_id, end=end, bias=bias, dynamic=dynamic, apk_offset=apk_offset)

    def _before_other_files(self, start: int, end: int, path: str) -> int:
        """A program may map a library as plain data, and that is shorter than its headers say."""
        first = bisect_left(self._mappings, start, key=lambda mapping: mapping.start)
        following = (self._mappings[index] for index in range(first, min(first + _MOST_HEADERS, len(self._mappings))))
        inside = takewhile(lambda mapping: mapping.start < end, following)
        return next((each.start for each in inside if each.name.startswith("/") and each.name != path), end)
