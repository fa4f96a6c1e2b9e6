"""Pieces of code that clang's -Oz has moved out of several functions. They are called, but follow no convention."""

from itertools import islice

from crashtriage.binaries.image import Image
from crashtriage.isa.assignments import Assignment
from crashtriage.isa.calls import Callee, code_address
from crashtriage.isa.decoder import Decoder

_LONGEST_INSTRUCTIONS = 24


def is_outlined(name: str | None) -> bool:
    return name is not None and name.startswith("OUTLINED_FUNCTION_")


def side_effects(image: Image, decoder: Decoder, callee: Callee) -> list[Assignment]:
    """What the callee assigns, if it is such a piece. With no name, any short run of code with no branch may be one."""
    if not callee.address or image.arch == "x86_64" or (callee.name and not is_outlined(callee.name)):
        return []
    start = code_address(image, callee.address)
    found: list[Assignment] = []
    operations = decoder.sweep(image.read(start, 4 * _LONGEST_INSTRUCTIONS), start)
    for operation in islice(operations, _LONGEST_INSTRUCTIONS):
        flow = operation.flow()
        if not flow.falls_through:
            return found
        assigned = [] if flow.is_call or flow.is_jump else operation.assignments()
        # An ordinary function shows itself by a branch or by its prologue.
        if not callee.name and (flow.is_call or flow.is_jump or any(target == "sp" for target, _ in assigned)):
            return []
        found += assigned
    return found if callee.name else []
