"""The stage that finds the faulting instruction, its neighbours, its memory access and the CPU that ran it."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from crashtriage.isa.decoder import Decoder, decoder_for
from crashtriage.isa.operands import call_that_returned, fitting_access
from crashtriage.isa.tables import family_of
from crashtriage.model import Access, Code, Crash, Instruction

if TYPE_CHECKING:
    from crashtriage.isa.cpus import Machine
    from crashtriage.symbols.library import Library

_BEFORE, _AFTER = 16, 3
_LONGEST_FUNCTION = 1 << 14
_THUMB_BIT = 1 << 5
_INT3 = b"\xcc"


def inspect(crash: Crash, library: "Library | None", machine: "Machine") -> None:
    _choose_cpu(crash, machine)
    code = crash.code or _code_in_log(crash)
    if crash.signal.was_sent and code is crash.code:
        crash.disassembly = []
        return  # The pc is in the system call that sent the signal.
    if crash.signal.name in (None, "SIGABRT") and crash.message and not crash.disassembly:
        return
    listing = _from_binary(crash, library, code) if library else []
    crash.disassembly = listing or (_from_bytes(crash, code) if code else []) or _from_text(crash)
    crash.instruction = next((instruction for instruction in crash.disassembly if instruction.at_pc), None)
    decoder = decoder_for(crash.arch) or decoder_for("x86_64")
    if crash.instruction and decoder and crash.signal.name in ("SIGSEGV", "SIGBUS", None):
        _find_access(crash, decoder, crash.instruction)


def _choose_cpu(crash: Crash, machine: "Machine") -> None:
    if not machine and crash.cpu_listing:
        from crashtriage.isa.cpus import machine_listed

        machine = machine_listed(crash.cpu_listing)
    family = family_of(crash.arch) or next(iter(machine), "")
    crash.cpu = machine.get(family)
    if crash.cpu:
        crash.device.cpu = crash.cpu.name
    elif machine:
        name = next(iter(machine.values())).name
        crash.warn("cpu-ignored", f"{name} is not known to run {crash.arch} code, so it was left out of the verdict")


def _code_in_log(crash: Crash) -> Code | None:
    """An emulator's binary translator logs the word that it cannot run, and then sends the signal itself."""
    for line in reversed(crash.log if crash.signal.name == "SIGILL" else ()):
        found = re.search(r"Undefined instruction 0x([0-9a-f]{8}) at 0x([0-9a-f]{1,16})", line.text)
        if found and line.tid in (None, crash.process.tid):
            return Code(int(found[1], 16).to_bytes(4, "little"), 0, line.number) if int(found[2], 16) >> 32 else None
    return None


def _from_binary(crash: Crash, library: "Library", code: Code | None) -> list[Instruction]:
    from crashtriage.isa.calls import mode_at, resolve

    frame = crash.faulting_frame
    if not frame or frame.elf_address is None or not library.holds_code_at(frame.elf_address):
        return []
    # Old sanitizers print frame 0 one byte early, like a return address.
    is_early = (
        crash.pc is not None and frame.pc is not None and 0 < crash.pc - frame.pc <= 4 and frame.offset != frame.pc
    )
    address = frame.elf_address + ((crash.pc or 0) - (frame.pc or 0) if is_early else 0)
    if crash.signal.name == "SIGTRAP" and family_of(library.arch) == "x86" and library.code(address - 1, 1) == _INT3:
        address -= 1
    at_pc = library.code(address, 16)
    decoder = _decoder(crash, at_pc, address, mode_at(library, address)) if len(at_pc) >= 2 else None
    if not decoder:
        return []
    shown = code.data[code.pc_index : code.pc_index + decoder.decode(at_pc, address)[1]] if code else b""
    if not at_pc.startswith(shown) and at_pc[:1] != _INT3:
        crash.warn(
            "code-differs",
            f"the report has the bytes {shown.hex()} at the pc, but {library.image.label} has "
            f"{at_pc[: len(shown)].hex()}"
            ": it is another build, or the code was changed in memory. The report's bytes were decoded",
        )
        return []
    start = library.function_start(address)
    if decoder.alignment == 4:
        start = max(start or 0, address - 4 * _BEFORE)
    if start is None or address - start > _LONGEST_FUNCTION:
        start = address
    listing = _around(crash, decoder, library.code(start, address - start + 48), start, address)
    for instruction in listing:
        instruction.origin = "binary"
        flow = decoder.flow(instruction.text, instruction.address or 0, len(instruction.bytes or b""))
        instruction.calls = resolve(library, decoder, flow)[0] if flow.is_call else None
    return listing


def _from_bytes(crash: Crash, code: Code) -> list[Instruction]:
    data, index = code.data, code.pc_index
    if crash.signal.name == "SIGTRAP" and family_of(crash.arch) == "x86" and data[index - 1 : index] == _INT3:
        index -= 1
    frame = crash.faulting_frame
    address = next((at for at in (frame and frame.offset, crash.pc, crash.signal.fault_address) if at), 0)
    decoder = _decoder(crash, data[index:], address, None, code)
    if not decoder:
        return []
    # Where instructions vary in length, there is no telling where one before the pc begins.
    before = min(index & -4, 4 * _BEFORE, address & -4) if decoder.alignment == 4 else 0
    address &= -decoder.alignment
    listing = _around(crash, decoder, data[index - before :], address - before, address)
    if listing and listing[0].kind == "undecoded" and len(data) - index < decoder.longest and decoder.alignment == 1:
        return []  # The instruction is longer than the bytes that the report shows.
    for instruction in listing:
        instruction.report_line = code.report_line
    return listing


def _around(crash: Crash, decoder: Decoder, code: bytes, start: int, pc: int) -> list[Instruction]:
    listing: list[Instruction] = []
    for instruction in decoder.instructions(code, start, crash.cpu):
        address = instruction.address or 0
        if address < pc < address + len(instruction.bytes or b""):
            return _around(crash, decoder, code[pc - start :], pc, pc)
        instruction.at_pc = address == pc
        listing = [*listing[-_BEFORE:], instruction] if address <= pc else [*listing, instruction]
        if sum((other.address or 0) > pc for other in listing) == _AFTER:
            break
    return listing


def _decoder(crash: Crash, at_pc: bytes, address: int, mode: str | None, code: Code | None = None) -> Decoder | None:
    if code and code is not crash.code:
        return decoder_for("arm64")  # The report's ABI is the emulator's own.
    if crash.arch != "arm":
        # With no ABI to go by, it is x86 if the CPU is, or if the pc is not on a word's boundary.
        is_x86 = (crash.cpu and crash.cpu.family == "x86") or (code and code.pc_index % 4)
        guess = "x86_64" if is_x86 else None
        return decoder_for(mode or crash.arch or guess)
    if (status := crash.register("cpsr")) is not None:
        mode = "thumb" if status & _THUMB_BIT else "arm"
    if mode or address % 4:
        return decoder_for(mode or "thumb")

    def plausibility(decoder: Decoder) -> tuple[bool, bool]:
        instruction = decoder.instruction(at_pc, address)
        if crash.signal.name in ("SIGSEGV", "SIGBUS"):
            explains = fitting_access(crash, decoder, instruction.text) is not None
        else:
            explains = instruction.kind in ("extension", "system", "trap")
        # Nearly every A32 instruction has the condition "always".
        return explains, (at_pc[3:4] >= b"\xe0" and at_pc[1:2] < b"\xe8") == (decoder.alignment == 4)

    return max(filter(None, map(decoder_for, ("thumb", "arm"))), key=plausibility)


def _from_text(crash: Crash) -> list[Instruction]:
    """A debugger's or objdump's listing. The mark can be of another frame, so an address that is the pc counts more."""
    listing, frame = crash.disassembly, crash.faulting_frame
    pcs = {frame.pc, frame.offset} - {None} if frame else set()
    marked = [at for at, known in enumerate(listing) if known.address in pcs or (known.at_pc and not pcs)]
    if not marked:
        return []
    at = marked[-1]
    for earlier in reversed(range(max(at - _BEFORE, 0), at + 1)):
        start = earlier
        if not earlier or not 0 < (listing[earlier].address or 0) - (listing[earlier - 1].address or 0) <= 16:
            break
    listing = [replace(known, at_pc=known is listing[at]) for known in listing[start : at + 1 + _AFTER]]
    decoder = decoder_for(crash.arch)
    for instruction in listing:
        if callee := re.search(r"^(?:call|bl).*(?:<([\w.]+)(?:@plt)?>|symbol stub for: (\w+))", instruction.text):
            instruction.calls = callee[1] or callee[2]
        instruction.text = re.split(r" [;@]| # | // ", instruction.text)[0]
        if decoder and instruction.at_pc:
            decoder.settle(instruction, decoder.needs_of_text(instruction.text), crash.cpu)
    return listing


def _find_access(crash: Crash, decoder: Decoder, instruction: Instruction) -> None:
    access = fitting_access(crash, decoder, instruction.text)
    if not access:
        if decoder.accesses(instruction.text, crash.registers) and crash.signal.fault_address != crash.pc:
            crash.warn("access-differs", f"`{instruction.text}` at the pc does not touch the fault address")
        return
    if access.base:
        before = crash.disassembly[: crash.disassembly.index(instruction)]
        access.base_from = call_that_returned(decoder, before, access.base)
    stated: Access = crash.access or access
    crash.access = replace(access, size=access.size or stated.size)
