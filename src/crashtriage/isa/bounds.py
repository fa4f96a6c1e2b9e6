"""Where a function with no symbol begins and ends."""

import re

from crashtriage.binaries.image import Image
from crashtriage.integers import align_down
from crashtriage.isa.calls import callee_of, code_address, decoder_of, never_returns
from crashtriage.isa.decoder import Decoder

# How far from an address its function's ends are looked for.
_REACH = 1 << 15
# A push that saves lr, by the alignment of the code: Thumb's, and A32's.
_PROLOGUES = {
    2: re.compile(rb"(?s)(?=.\xb5|\x2d\xe9.[\x40-\x5f])"),
    4: re.compile(rb"(?s)(?=.[\x40-\x5f]\x2d\xe9|\x04\xe0\x2d\xe5)"),
}


def stripped_function(image: Image, address: int, *, may_be_leaf: bool = True) -> range | None:
    """By the unwind table, which stripping leaves in place. It is quicker for a function that is known to call one."""
    covered = image.unwind_range(address)
    if not covered or image.arch != "arm":
        return covered
    # Linkers merge the entries of neighbours that unwind alike, so there each function is told by its prologue.
    if not (decoder := decoder_of(image, covered, address)):
        return None
    prologue, alignment = _PROLOGUES[decoder.alignment], decoder.alignment
    low, high = max(covered.start, align_down(address - _REACH, 4)), min(covered.stop, address + _REACH)
    starts = [low + found.start() for found in prologue.finditer(image.read(low, high - low))]
    starts = [start for start in starts if start % alignment == 0 and not _is_second_half(image, start, alignment)]
    if low == covered.start:
        # The entry's own function may test something before it pushes.
        starts[:1] = [low]
    start = max((start for start in starts if start <= address), default=None)
    if start is None:
        return None
    between = range(start, min((each for each in starts if each > address), default=high))
    return _among_leaves(image, decoder, between, address) if may_be_leaf else between


def _among_leaves(image: Image, decoder: Decoder, code: range, address: int) -> range:
    """A function that calls nothing has no prologue. It begins after an end that no earlier branch jumps over."""
    start = farthest = code.start
    has_ended = False
    predicated: set[int] = set()
    for operation in decoder.sweep(image.read(code.start, len(code)), code.start):
        site, flow = operation.address, operation.flow()
        if has_ended and operation.is_padding():
            continue
        if has_ended and site > farthest:
            if site > address:
                return range(start, site)
            start = site
        predicated.update(decoder.made_conditional_by(operation, image.read))
        if flow.is_jump and flow.target is not None and (target := code_address(image, flow.target)) in code:
            farthest = max(farthest, target)
        elif flow.is_jump and flow.target is None and not operation.mnemonic.startswith("bx"):
            break  # The cases of a switch can be anywhere after it.
        ends = not flow.falls_through or (flow.is_call and never_returns(callee_of(image, flow).name))
        has_ended = ends and site not in predicated
    return range(start, code.stop)


def _is_second_half(image: Image, address: int, alignment: int) -> bool:
    """In Thumb, a halfword of 0xe800 or above opens a 32-bit instruction, unless it is itself such a second half."""
    before = image.read(address - 4, 4)
    return alignment == 2 and len(before) == 4 and before[3] >= 0xE8 > before[1]
