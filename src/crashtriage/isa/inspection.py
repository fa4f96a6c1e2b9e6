"""The stage that finds the faulting instruction, its neighbours, its memory access and the CPU that ran it."""

from typing import TYPE_CHECKING

from crashtriage.isa.tables import family_of
from crashtriage.model import Crash
from crashtriage.model.instructions import UNNAMED_CPU

if TYPE_CHECKING:
    from crashtriage.binaries.image import Image
    from crashtriage.isa.cpus import Machine


def inspect(crash: Crash, image: "Image | None", machine: "Machine") -> None:
    """Sets `cpu`, `disassembly`, `instruction` and `access`. `image` is that of the frame that faulted."""
    _choose_cpu(crash, machine)
    guest = None if crash.code else crash.log_facts.guest_code
    is_without_fault = crash.facts.snapshot or (crash.facts.is_from_memory and crash.signal.is_abort)
    if (crash.signal.was_sent or is_without_fault) and not guest:
        crash.disassembly = []
        return  # No instruction is at fault: the pc is in the system call that sent the signal, or anywhere.
    is_announced_abort = crash.signal.name in (None, "SIGABRT") and crash.message
    if not crash.disassembly and (is_announced_abort or not (image or crash.code or guest)):
        return
    # Imported here, because most reports show no code and need no decoder.
    from crashtriage.isa.access import find_access
    from crashtriage.isa.decoder import decoder_for
    from crashtriage.isa.listing import listing_around_pc

    crash.disassembly = listing_around_pc(crash, image, guest)
    crash.instruction = next((instruction for instruction in crash.disassembly if instruction.at_pc), None)
    decoder = decoder_for(crash.arch) or decoder_for("x86_64")
    if crash.instruction and decoder and crash.signal.name in ("SIGSEGV", "SIGBUS", None):
        find_access(crash, decoder, crash.instruction)


def _choose_cpu(crash: Crash, machine: "Machine") -> None:
    """The user's word on the CPU counts more than a listing beside the report."""
    if not machine and crash.cpu_listing:
        from crashtriage.isa.cpus import machine_listed

        machine = machine_listed(crash.cpu_listing)
    family = family_of(crash.arch) or next(iter(machine), "")
    crash.cpu = machine.get(family)
    if crash.cpu:
        crash.device.cpu = None if crash.cpu.name == UNNAMED_CPU else crash.cpu.name
    elif machine:
        name = next(iter(machine.values())).name
        crash.warn("cpu-ignored", f"{name} is not known to run {crash.arch} code, so it was left out of the verdict")
