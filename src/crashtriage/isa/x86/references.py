"""The addresses that x86 code computes and calls, read from its bytes."""

import re
from collections.abc import Iterator

from crashtriage.isa.references import Reference

# Each looks ahead, because bytes that only resemble an instruction may overlap a real one.
_lea_from_rip = re.compile(rb"(?s)[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](?=(?P<distance>....))")
_call = re.compile(rb"(?s)(?:[\xe8\xe9]|\xff[\x15\x25])(?=(?P<distance>...[\x00-\x07\xf8-\xff]))")
_branch = re.compile(rb"(?s)\x0f[\x80-\x8f](?=(?P<distance>....))")
_move_constant = re.compile(rb"(?s)(?:\x41?[\xb8-\xbf]|\x48\xc7[\xc0-\xc7])(?=(?P<address>..[^\x00][\x00-\x0f]))")
# The numbers of rdi, rsi, rdx, rcx, r8 and r9.
_ARGUMENTS = {7: 0, 6: 1, 2: 2, 1: 3, 8: 4, 9: 5}


def references(code: bytes, start: int, *, is_fixed: bool) -> Iterator[Reference]:
    """A call through the GOT gives the slot. Only a program that `is_fixed` has addresses as constants."""
    for found in _lea_from_rip.finditer(code):
        prefix, _, operands = found[0]
        register = (operands >> 3) + (8 if prefix == 0x4C else 0)
        yield Reference(start + found.start(), _target(found, start), argument=_ARGUMENTS.get(register))
    for found in _call.finditer(code):
        yield Reference(start + found.start(), _target(found, start), is_call=True)
    for found in _move_constant.finditer(code) if is_fixed else ():
        register = (found[0][-1] & 7) + (8 if len(found[0]) == 2 else 0)
        address = int.from_bytes(found["address"], "little")
        yield Reference(start + found.start(), address, argument=_ARGUMENTS.get(register))


def branch_targets(code: bytes, start: int) -> set[int]:
    """Where the conditional jumps with a long reach lead."""
    return {_target(found, start) for found in _branch.finditer(code)}


def _target(found: re.Match[bytes], start: int) -> int:
    return start + found.end("distance") + int.from_bytes(found["distance"], "little", signed=True)
