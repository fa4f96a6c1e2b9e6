"""Tells from the bytes before an address whether a call, or a system call, returns there."""

import struct

from crashtriage.dumps.address_space import AddressSpace
from crashtriage.isa.calls import call_before, code_address

_BYTES_BEFORE = 8
_LARGEST_FUNCTION = 1 << 16
_CALL, _GROUP_5, _CALL_IN_GROUP_5 = 0xE8, 0xFF, 2
# Each is a mask and what it must leave.
_CALLS = {
    # bl; blr; blraa and its kin
    "arm64": ((0xFC000000, 0x94000000), (0xFFFFFC1F, 0xD63F0000), (0xFEFFF800, 0xD63F0800)),
    # bl; blx to an address; blx to a register
    "arm": ((0x0F000000, 0x0B000000), (0xFE000000, 0xFA000000), (0x0FFFFFF0, 0x012FFF30)),
    # bl and blx, whose first half is the low one; blx to a register
    "thumb": ((0xC000F800, 0xC000F000), (0xFF870000, 0x47800000)),
}
_SYSTEM_CALLS = {
    "x86_64": (b"\x0f\x05",),
    "x86": (b"\xcd\x80",),
    "arm64": (b"\x01\x00\x00\xd4",),
    "arm": (b"\x00\x00\x00\xef", b"\x00\xdf"),
}


def may_be_return_address(space: AddressSpace, pointer: int) -> bool:
    """It points into code and, if that code is at hand, behind a call."""
    address = space.code_address(pointer)
    if not space.may_be_code(address - 1) or (space.arch == "arm64" and address % 4):
        return False
    before = space.read(address - _BYTES_BEFORE, _BYTES_BEFORE)
    if len(before) < _BYTES_BEFORE:
        return True
    if space.arch.startswith("x86"):
        return before[-5] == _CALL or any(_is_indirect_call(before[-size:]) for size in range(2, _BYTES_BEFORE))
    (word,) = struct.unpack("<4xI", before)
    return any(word & mask == bits for mask, bits in _CALLS["thumb" if pointer & 1 else space.arch])


def _is_indirect_call(code: bytes) -> bool:
    """The bytes are one whole `call` through a register or memory."""
    mode, operation, base = code[1] >> 6, code[1] >> 3 & 7, code[1] & 7
    has_index_byte = mode != 3 and base == 4
    has_no_base = mode == 0 and (code[2] & 7 if has_index_byte and len(code) > 2 else base) == 5
    size = 2 + has_index_byte + (4 if has_no_base else (0, 1, 4, 0)[mode])
    return code[0] == _GROUP_5 and operation == _CALL_IN_GROUP_5 and size == len(code)


def calls_function_at(space: AddressSpace, pointer: int, address: int) -> bool | None:
    """Whether the call before a return address is to the function that holds `address`. None if that is not known."""
    place, inner = space.place_of(space.code_address(pointer)), space.place_of(address)
    mode = "thumb" if space.arch == "arm" and pointer & 1 else space.arch
    if not place or not place.image or not (callee := call_before(place.image, place.address, mode)):
        return None
    name, target = callee
    if name and inner and inner.image and name in inner.image.names_at(inner.address):
        return True
    if target is None:
        return None
    if not inner or inner.image is not place.image:
        return False
    distance = inner.address - code_address(place.image, target)
    if not place.image.symbol_at(inner.address) and not place.image.unwind_range(inner.address):
        return None if 0 <= distance < _LARGEST_FUNCTION else False
    return 0 <= distance <= inner.address - (place.image.function_start(inner.address) or 0)


def is_at_system_call(space: AddressSpace, pc: int) -> bool | None:
    """The thread is in one or has just left it, so it took no fault there. None if the code is not at hand."""
    code = space.read(pc - 4, 8)
    if len(code) < 8:
        return None
    return code[:4].endswith(_SYSTEM_CALLS[space.arch]) or code[4:].startswith(_SYSTEM_CALLS[space.arch])
