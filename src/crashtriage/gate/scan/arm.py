"""Scans 32-bit ARM code, among which constants and jump tables lie."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from crashtriage.gate.layout import Layout
from crashtriage.gate.scan.result import Progress, Scan
from crashtriage.integers import align_down, align_up
from crashtriage.isa.arm.decoder import Arm
from crashtriage.isa.arm.references import thumb_references
from crashtriage.isa.decoder import Needs
from crashtriage.isa.operands import Register
from crashtriage.isa.operation import Operation

_PIECES_BETWEEN_REPORTS = 256
# Constants decode as instructions, but seldom this many in a row.
_NEIGHBOURS = 8
_THUNK_BYTES = 10
_UNDECODED_SHARE_OF_DATA = 0.03
_JUMP_TABLE_ENTRY_BYTES = {"tbb": 1, "tbh": 2}


class _Decoded(NamedTuple):
    """What an encoding does wherever it stands, so that each is decoded only once."""

    needs: Needs
    # For a call or a long jump, its target if it stood at address 0; and what its own address is rounded down to.
    target: int | None
    origin_alignment: int
    is_call: bool
    is_bx_ip: bool
    # The constant that it loads or points to, counted from the pc.
    literal: range
    # The size of the entries of a jump table that follows it.
    table_entry_bytes: int | None


def scan_pieces(layout: Layout, progress: Progress) -> Scan:
    found, pieces = Scan(), list(layout.pieces())
    for index, (start, end) in enumerate(pieces):
        if index % _PIECES_BETWEEN_REPORTS == 0:
            progress(index / len(pieces))
        _scan_piece(layout, found, start, end)
    return found


def _scan_piece(layout: Layout, found: Scan, start: int, end: int) -> None:
    decoder = layout.decoder_at(start)
    assert isinstance(decoder, Arm)
    run = list(_instructions(layout, decoder, start, end))
    for index, (address, decoded) in enumerate(run):
        if decoded.target is not None:
            target = align_down(address, decoded.origin_alignment) + decoded.target
            found.add_branch(address, target % (1 << 32), is_call=decoded.is_call)
        elif decoded.is_bx_ip and (target_of_thunk := _target_of_thunk(layout, address)):
            found.add_branch(address, target_of_thunk, is_call=False)
        elif decoded.needs.extensions:
            near = run[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS]
            is_among_data = any(other.needs.kind in ("undecoded", "system") for _, other in near)
            if not is_among_data or layout.image.region_at(address):
                found.add_instruction(address, decoded.needs)
    if sum(decoded.needs.kind == "undecoded" for _, decoded in run) > max(len(run) * _UNDECODED_SHARE_OF_DATA, 8):
        found.unread_bytes += end - start


def _target_of_thunk(layout: Layout, jump: int) -> int | None:
    """Thumb code can jump to A32 code only through a register. So a linker puts movw, movt and add before `bx ip`."""
    start = jump - _THUNK_BYTES
    computed = thumb_references(layout.image.read(start, _THUNK_BYTES), start, lambda address: 0)
    return next((each.target & ~1 for each in computed if not each.is_call), None)


def _instructions(layout: Layout, decoder: Arm, start: int, end: int) -> Iterator[tuple[int, _Decoded]]:
    """Passes over the constants and jump tables, by noting the instructions that read them."""
    image = layout.image
    code, has_regions = image.read(start, end - start), image.region_at(start) is not None
    data: set[int] = set()
    position = 0
    while position + decoder.alignment <= len(code):
        address = start + position
        if address in data or (has_regions and image.region_at(address) == "data"):
            position += decoder.alignment
            continue
        size = decoder.size_of(code[position : position + 2])
        decoded = _decoded(decoder, code[position : position + size])
        yield address, decoded
        position += size
        if decoded.table_entry_bytes:
            position = _after_jump_table(code, position, decoded.table_entry_bytes)
        elif decoded.literal:
            # The pc reads as two instructions further on, rounded down to a word.
            pc = align_down(address + 2 * decoder.alignment, 4)
            data.update(pc + offset for offset in decoded.literal)


@cache
def _decoded(decoder: Arm, code: bytes) -> _Decoded:
    text, size, needs = decoder.decode(code, 0)
    operation = decoder.operation_class(text, 0, size)
    mnemonic = operation.mnemonic
    target = operation.flow().target if mnemonic.startswith("b") else None
    # The test on the text spares nearly every instruction its parsing.
    is_pc_relative = "[pc" in text or mnemonic.startswith("adr")
    return _Decoded(
        needs,
        target=None if target is None else target & ~1,
        origin_alignment=4 if mnemonic.startswith("blx") else 1,
        is_call=mnemonic in ("bl", "blx"),
        is_bx_ip=text in ("bx ip", "bx r12") and decoder.is_thumb,
        literal=_literal(operation) if is_pc_relative else range(0),
        table_entry_bytes=_JUMP_TABLE_ENTRY_BYTES.get(mnemonic[:3]) if is_pc_relative else None,
    )


def _literal(operation: Operation) -> range:
    """Its halfwords. Empty for one that lies behind the instruction, which the scan has already passed."""
    place = operation.memory_operand()
    if not place:
        # adr mostly points to a vector.
        offset, size = operation.last_immediate(), 16
    else:
        first = operation.operands[0]
        is_double = operation.mnemonic.startswith("vldr") and isinstance(first, Register) and first.name[0] == "d"
        offset = None if place.index_register else place.displacement
        size = 8 if is_double or operation.mnemonic.startswith("ldrd") else 4
    return range(0) if offset is None or offset < 0 else range(offset, offset + size, 2)


def _after_jump_table(code: bytes, table_start: int, entry_size: int) -> int:
    """A table ends where the nearest of its cases begins."""
    position, end = table_start, len(code)
    while position < end:
        case = table_start + 2 * int.from_bytes(code[position : position + entry_size], "little")
        position += entry_size
        if case >= position:
            end = min(end, case)
    return align_up(position, 2)
