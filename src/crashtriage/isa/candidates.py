"""From a SIGILL's fault address alone to the instructions that could have raised it."""

from collections.abc import Iterator

from crashtriage.binaries.image import Image
from crashtriage.isa.calls import mode_at
from crashtriage.isa.cpus import Machine
from crashtriage.isa.decoder import Decoder, decoder_for
from crashtriage.isa.tables import family_of
from crashtriage.model import Instruction
from crashtriage.model.reported import innermost_name

_PAGE = 4096
_LONGEST_FUNCTION = 1 << 16
_NEIGHBOURS = 6


def candidates(address: int, arch: str | None, images: list[Image], machine: Machine) -> list[Instruction]:
    """Libraries are loaded at whole pages, so the low 12 bits of the address are the same in the file."""
    if arch:
        fitting = [image for image in images if image.arch == arch]
    else:
        # A 64-bit program that is never moved has low addresses too.
        fitting = [image for image in images if image.word_size == (8 if address >> 32 else 4) or image.is_fixed]
    found = [instruction for image in fitting for instruction in _in_image(image, address % _PAGE, machine)]
    return sorted(found, key=_unlikeliness)


def _in_image(image: Image, page_offset: int, machine: Machine) -> Iterator[Instruction]:
    cpu = machine.get(family_of(image.arch) or "")
    for address, code in _code_at_page_offset(image, page_offset):
        # Stripped 32-bit ARM code is nearly always Thumb.
        decoder = decoder_for(mode_at(image, address) or ("thumb" if image.arch == "arm" else None))
        if not decoder or address % decoder.alignment or not any(code[:4]):
            continue
        found = decoder.instruction(code, address, cpu)
        # The other traps, such as brk and int3, raise SIGTRAP.
        is_undefined = found.kind == "trap" and found.mnemonic.startswith(("ud", "trap"))
        can_fault = found.kind in ("extension", "system") or is_undefined
        if can_fault and not (cpu and found.extension in cpu.has) and _is_code(image, decoder, address):
            locations, _ = image.locate(address)
            found.module = innermost_name(image.label)
            found.function, found.origin = locations[-1].function if locations else None, "binary"
            yield found


def _code_at_page_offset(image: Image, page_offset: int) -> Iterator[tuple[int, bytes]]:
    for section in image.code_ranges():
        for address in section[(page_offset - section.start) % _PAGE :: _PAGE]:
            code = image.read(address, 16)
            if not code:
                break  # A damaged header can give a section any size.
            yield address, code


def _is_code(image: Image, decoder: Decoder, address: int) -> bool:
    """Not a constant between functions, nor the middle of a longer instruction."""
    start = address - 4 * _NEIGHBOURS if decoder.alignment == 4 else image.function_start(address)
    if start is None or address - start > _LONGEST_FUNCTION:
        return False
    start = max(start, image.function_start(address) or 0)
    run = list(decoder.instructions(image.read(start, address - start + 4 * _NEIGHBOURS), start))
    at = next((index for index, other in enumerate(run) if other.address == address), None)
    return at is not None and all(other.kind != "undecoded" for other in run[max(at - _NEIGHBOURS, 0) : at + 2])


def _unlikeliness(instruction: Instruction) -> tuple[int, str, int]:
    """Start-up code reads ID registers on every device; most extension code is in kernels that are dispatched."""
    is_outline_atomic = (instruction.function or "").startswith("__aarch64_")
    rank = 3 if is_outline_atomic else {"system": 0, "extension": 1}.get(instruction.kind, 2)
    return rank, instruction.module or "", instruction.address or 0
