"""The addresses of code and of data that one function takes, read from its bytes."""

import re
from array import array
from collections.abc import Iterable, Iterator

from crashtriage.binaries.image import Image
from crashtriage.gate.layout import Layout
from crashtriage.integers import align_down, align_up, signed, words_in
from crashtriage.isa.arm64.references import adrp_page
from crashtriage.isa.uses import references_in

_load_from_rip = re.compile(rb"(?s)[\x48\x4c]\x8b[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](?P<distance>....)")
_from_register = re.compile(rb"(?s)(?P<opcode>[\x8b\x8d\xff])[\x80-\xbf](?=(?P<distance>....))")
_LEA = b"\x8d"
_ADRP, _ADR_MASK = 0x90, 0x9F
_ADD_IMMEDIATE = 0x244
_LOAD_OR_STORE, _LOAD_OR_STORE_MASK = 0x39, 0x3B
MOST_BYTES_AFTER_ADRP = 2048
_LARGEST_GOT = 1 << 18


def addresses_taken_in(layout: Layout, function: range) -> set[int]:
    """That it computes, or loads from the GOT."""
    image, code = layout.image, layout.image.read(function.start, len(function))
    computed = {reference.target for reference in references_in(image, function) if not reference.is_call}
    places: Iterable[int] = ()
    if image.arch == "x86_64":
        loads = _load_from_rip.finditer(code)
        places = (
            function.start + found.end() + signed(int.from_bytes(found["distance"], "little"), 32) for found in loads
        )
    elif image.arch == "x86":
        # Position-independent code counts from the GOT.
        table = image.slot_table_address()
        found_places = [
            (each["opcode"], table + int.from_bytes(each["distance"], "little", signed=True))
            for each in _from_register.finditer(code)
        ]
        computed |= {place for opcode, place in found_places if opcode == _LEA}
        places = (place for _, place in found_places)
    elif image.arch == "arm":
        places = slots_in_pool(image, function)
    elif image.arch == "arm64":
        tops = enumerate(code[3::4])
        positions = [4 * index for index, top in tops if top & _ADR_MASK == _ADRP]
        runs = ((code[at : at + MOST_BYTES_AFTER_ADRP], function.start + at) for at in positions)
        places = (address for run in runs for address in completions_of_adrp(*run))
    return computed | {image.pointer_at(place) for place in places if image.is_slot(place)}


def slots_in_pool(image: Image, function: range) -> list[int]:
    """32-bit ARM code keeps the distance from the start of the GOT to a slot among its constants."""
    table, start = image.slot_table_address(), align_up(function.start, 4)
    words = words_in(image.read(start, max(function.stop - start, 0)), 4)
    return [table + word for word in words if table and 0 < word < _LARGEST_GOT and image.is_slot(table + word)]


def completions_of_adrp(code: bytes, site: int) -> Iterator[int]:
    """`adrp` puts a page in a register, and each later addition, load or store makes an address of it.

    `code` begins with it. gcc reaches the variables of a file from one anchor, so an addition's result is followed too.
    """
    following = iter(array("I", code[: align_down(len(code), 4)]))
    adrp = next(following, 0)
    held = {adrp & 31: adrp_page(adrp, site)}
    for word in following:
        target, base = word & 31, held.get(word >> 5 & 31)
        if base is None and target not in held:
            continue
        is_addition, is_access = word >> 22 == _ADD_IMMEDIATE, word >> 24 & _LOAD_OR_STORE_MASK == _LOAD_OR_STORE
        if is_addition or (is_access and word >> 22 & 3) or word >> 24 & _ADR_MASK == _ADRP:
            held.pop(target, None)
        if base is not None and is_addition:
            yield held.setdefault(target, base + (word >> 10 & 0xFFF))
        elif base is not None and is_access:
            yield base + ((word >> 10 & 0xFFF) << (word >> 30))
        if not held:
            break
