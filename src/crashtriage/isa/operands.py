"""Works out the memory access that faulted, and where its base register came from."""

import re

from crashtriage.isa import x86_syntax
from crashtriage.isa.decoder import Decoder
from crashtriage.model import Access, Crash, Instruction


def fitting_access(crash: Crash, decoder: Decoder, text: str) -> Access | None:
    """The instruction's access that covers the fault address; any one, if there is nothing to check it against."""
    accesses = decoder.accesses(text, crash.registers)
    fault = crash.signal.fault_address
    for access in accesses:
        # x86 reports address 0 for a general protection fault, which is what a misaligned vector access raises.
        if fault is None or access.address is None or crash.signal.code == "SI_KERNEL":
            is_ambiguous = len(accesses) > 1 and not (crash.access and crash.access.kind == access.kind)
            if not is_ambiguous or accesses[-1].base in ("rsp", "esp"):
                return access
        elif 0 <= crash.untagged(fault) - crash.untagged(access.address) < (access.size or 64):
            return access
    return None


def call_that_returned(decoder: Decoder, before: list[Instruction], register: str) -> str | None:
    """The function whose result is in the register after these instructions, if no branch could have checked it."""
    holders: dict[str, str] = {}
    for instruction in before:
        flow = decoder.flow(instruction.text, instruction.address or 0, len(instruction.bytes or b""))
        if flow.is_call:
            holders = {
                place: name
                for place, name in holders.items()
                if re.match(decoder.callee_saved, place) or _is_memory(place)
            }
            holders[decoder.result_register] = instruction.calls or ""
        elif flow.is_jump or not flow.falls_through:
            holders = {}
        else:
            destinations, source = decoder.move(instruction.text)
            copied = holders.get(source or "")
            for destination in destinations:
                holders.pop(destination, None)
                if copied:
                    holders[destination] = copied
    if decoder.family == "x86":
        register = x86_syntax.full_register(register)
    return holders.get(register) or None


def _is_memory(place: str) -> bool:
    return "[" in place or "(" in place
