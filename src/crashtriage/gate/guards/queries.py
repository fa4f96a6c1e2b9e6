"""The ways in which a library can learn what the CPU has, besides an instruction that asks."""

import re
from collections.abc import Iterator

from crashtriage.binaries.image import Image
from crashtriage.gate.calls import Callee
from crashtriage.gate.library import Library

_AUXV_READERS = ("getauxval", "__getauxval")
_CPU_FILES = (b"/proc/cpuinfo\0", b"/proc/self/auxv\0")
_CHUNK_BYTES = 4 << 20
# A probe tries an instruction, and its handler of SIGILL jumps back to one of these.
PROBE_RETURNS = ("sigsetjmp", "__sigsetjmp", "setjmp", "_setjmp")
_HANDLER_SETTERS = ("sigaction", "signal", "bsd_signal", "__sysv_signal")
# __builtin_cpu_supports is only a load from one of these, which the compiler's runtime fills.
_RUNTIME_FLAGS = ("__cpu_model", "__cpu_features2", "__aarch64_cpu_features")
_RUNTIME_FLAG_BYTES = 16
# For the functions and the variables of libraries that are not in the package, whose code cannot be read.
_name_of_query = re.compile(
    r"(?i)cpu_?(?:features?|flags|supports|has|caps|id(?![a-z])|detect|info)|hwcap|hardware_?support"
    r"|^SDL_Has[A-Z]|^elf_aux_info$"
)
_name_of_flag = re.compile(r"(?i)cpu_?(?:features|model|info|flags)|(?:arm|ia32|hw)cap")


def is_named_like_query(function: str) -> bool:
    return _name_of_query.search(function) is not None


def is_named_like_flag(variable: str) -> bool:
    return _name_of_flag.search(variable) is not None


def auxv_readers(image: Image) -> list[Callee]:
    """getauxval as an import, and as a static program's own."""
    return [*_AUXV_READERS, *(symbol.address for symbol in image.symbols() if symbol.name in _AUXV_READERS)]


def runtime_flags(image: Image) -> list[range]:
    return [range(address, address + _RUNTIME_FLAG_BYTES) for address in image.variables_named(_RUNTIME_FLAGS)]


def file_readers(library: Library) -> set[int]:
    """The functions that name a file in which the kernel describes the CPU."""
    return library.references.functions_using(set(_cpu_file_names(library.image)), set())


def probers(library: Library) -> set[int]:
    """The functions that may try an instruction. Plain setjmp has other uses, so it counts only beside a handler."""
    callers = library.calls.callers
    handler_setters = {start for name in _HANDLER_SETTERS for start in callers.get(name, ())}
    return {
        start
        for name in (PROBE_RETURNS if handler_setters else ())
        for start in callers.get(name, ())
        if "sig" in name or start in handler_setters
    }


def _cpu_file_names(image: Image) -> Iterator[int]:
    """Their addresses."""
    overlap = max(map(len, _CPU_FILES))
    for segment in image.segments:
        for start in range(segment.address, segment.address + segment.size, _CHUNK_BYTES):
            if not (data := image.read(start, _CHUNK_BYTES + overlap)):
                break
            yield from (start + data.find(name) for name in _CPU_FILES if name in data)
