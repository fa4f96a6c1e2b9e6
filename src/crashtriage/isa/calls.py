"""Names the function that a call goes to, through the PLT where it has to."""

import re
from typing import NamedTuple

from crashtriage.binaries.image import Image
from crashtriage.isa.decoder import Decoder, decoder_for
from crashtriage.isa.operation import Flow

_LONGEST_STUB = 24
_SAMPLED_BYTES = 256
_SHARE_OF_A32_WORDS = 0.6
_never_returns = re.compile(
    r"abort|_?exit|__stack_chk_fail|__assert\w*|__cxa_(?:throw|rethrow)\w*|_Unwind_Resume|_ZSt\d+__throw_\w+|_ZSt9terminatev"
)


class Callee(NamedTuple):
    """`name` is None in stripped code, and `address` for a function in another library."""

    name: str | None = None
    address: int | None = None


def mode_at(image: Image, address: int) -> str | None:
    """The architecture; on 32-bit ARM "arm" or "thumb", or None if the file does not say."""
    if image.arch != "arm":
        return image.arch
    symbol = image.symbol_at(address)
    if not symbol:
        return None
    return "thumb" if symbol.is_thumb else "arm"


def decoder_of(image: Image, function: range, address: int) -> Decoder | None:
    """For the code at an address of that function."""
    region = image.region_at(address) if image.arch == "arm" else None
    mode = region if region in ("arm", "thumb") else mode_at(image, address)
    return decoder_for(_guess_arm_mode(image, function) if mode is None and image.arch == "arm" else mode)


def _guess_arm_mode(image: Image, function: range) -> str:
    """Nearly every A32 instruction has the condition "always" in its top byte, or is one of NEON's."""
    tops = image.read(function.start, min(function.stop - function.start, _SAMPLED_BYTES))[3::4]
    like_a32 = sum(0xE0 <= top < 0xF0 or 0xF2 <= top <= 0xF4 for top in tops)
    return "arm" if function.start % 4 == 0 and like_a32 > len(tops) * _SHARE_OF_A32_WORDS else "thumb"


def never_returns(name: str | None) -> bool:
    return name is not None and _never_returns.fullmatch(name) is not None


def code_address(image: Image, pointer: int) -> int:
    """Where the function that a pointer names begins. On 32-bit ARM, bit 0 only marks it as Thumb."""
    return pointer & ~1 if image.arch == "arm" else pointer


def call_before(image: Image, return_address: int, mode: str | None) -> Callee | None:
    """What the call that returns there goes to. None unless its instruction names the place."""
    decoder = decoder_for(mode)
    # x86 calls through the GOT in six bytes, and directly in five.
    for size in (6, 5) if (mode or "").startswith("x86") else (4,):
        start = return_address - size
        if decoder and len(code := image.read(start, size)) == size:
            operation = decoder.operation(code, start)
            if operation.size == size and (flow := operation.flow()).is_call and any(callee := callee_of(image, flow)):
                return callee
    return None


def callee_of(image: Image, flow: Flow) -> Callee:
    slot = flow.slot
    if flow.target is not None:
        start, decoder = code_address(image, flow.target), decoder_for(image.arch)
        code = image.read(start, _LONGEST_STUB)
        slot = decoder.stub_slot(code, start, image.slot_table_address()) if decoder else None
        if slot is None:
            symbol = image.symbol_at(start)
            return Callee(symbol.name if symbol and symbol.address == start else None, flow.target)
    target = image.slot_target(slot) if slot is not None else None
    return Callee(target.name, target.address) if target else Callee()
