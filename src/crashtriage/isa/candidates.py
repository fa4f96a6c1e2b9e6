"""From a SIGILL's fault address alone to the instructions that could have raised it."""

from collections.abc import Iterator

from crashtriage.isa.calls import mode_at
from crashtriage.isa.cpus import Machine
from crashtriage.isa.decoder import decoder_for
from crashtriage.isa.tables import family_of
from crashtriage.model import Crash, Instruction, base_name
from crashtriage.symbols.library import Library

_PAGE = 4096
_MOST_CANDIDATES = 20
_LONGEST_FUNCTION = 1 << 16
_NEIGHBOURS = 6


def candidates(crash: Crash, address: int, libraries: list[Library], machine: Machine) -> list[Instruction]:
    """Libraries are loaded at whole pages, so the low 12 bits of the address are the same in the file."""
    fitting = [
        library
        for library in libraries
        if library.arch == crash.arch or (crash.arch is None and (library.image.word_size == 8) == bool(address >> 32))
    ]
    found = [instruction for library in fitting for instruction in _in_library(library, address % _PAGE, machine)]
    return sorted(found, key=_unlikeliness)[:_MOST_CANDIDATES]


def _in_library(library: Library, page_offset: int, machine: Machine) -> Iterator[Instruction]:
    cpu = machine.get(family_of(library.arch) or "")
    for start, size in library.image.code_ranges if library.image.has_code else ():
        for address in range(start + (page_offset - start) % _PAGE, start + min(size, len(library.image.data)), _PAGE):
            decoder = decoder_for(mode_at(library, address) or "thumb" if library.arch == "arm" else library.arch)
            code = library.code(address, 16)
            if not decoder or address % decoder.alignment or not any(code[:4]):
                continue
            found = decoder.instruction(code, address, cpu)
            # brk and int3 raise SIGTRAP.
            can_fault = found.kind in ("extension", "system") or found.text.startswith(("ud", "trap"))
            if can_fault and not (cpu and found.extension in cpu.has) and _is_code(library, found):
                locations, _ = library.locate(address)
                found.module = base_name(library.image.label.rpartition("!")[2])
                found.function, found.origin = locations[-1].function if locations else None, "binary"
                yield found


def _is_code(library: Library, instruction: Instruction) -> bool:
    """Not a constant between functions, nor the middle of a longer instruction."""
    address = instruction.address or 0
    decoder = decoder_for(mode_at(library, address) or "thumb" if library.arch == "arm" else library.arch)
    assert decoder is not None
    start = address - 4 * _NEIGHBOURS if decoder.alignment == 4 else library.function_start(address)
    if start is None or address - start > _LONGEST_FUNCTION:
        return False
    start = max(start, library.function_start(address) or 0)
    run = list(decoder.instructions(library.code(start, address - start + 4 * _NEIGHBOURS), start))
    at = next((index for index, other in enumerate(run) if other.address == address), None)
    return at is not None and all(other.kind != "undecoded" for other in run[max(at - _NEIGHBOURS, 0) : at + 2])


def _unlikeliness(instruction: Instruction) -> tuple[int, str, int]:
    """Start-up code reads ID registers on every device; most extension code is in kernels that are dispatched."""
    is_outline_atomic = (instruction.function or "").startswith("__aarch64_")
    rank = 3 if is_outline_atomic else {"system": 0, "extension": 1}.get(instruction.kind, 2)
    return rank, instruction.module or "", instruction.address or 0
