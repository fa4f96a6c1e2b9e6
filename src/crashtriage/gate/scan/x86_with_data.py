"""Scans a piece of x86 code that may have data in it, one instruction at a time.

Most bytes decode as something, so data is told by the few that do not, or that no program would run. What lies
around those counts as code only if a branch of known code leads there.
"""

from bisect import bisect_left
from typing import NamedTuple

from crashtriage.gate.layout import Layout
from crashtriage.gate.scan.result import Scan
from crashtriage.isa.x86.encoding import Form, measure

# Two signs of data that are nearer than this are taken for one table.
_LONGEST_GAP = 256
# Decoding finds its step again within a few instructions.
_OUT_OF_STEP_BYTES = 32
_ENDS = frozenset({"ret", "jmp", "ud2", "int3", "hlt"})
_NEVER_COMPILED = frozenset("retf iret iretd iretq int1 into enter xlatb arpl bound les lds aaa aas daa das".split())


class _Instruction(NamedTuple):
    position: int
    size: int
    # None for a sign of data.
    form: Form | None


def is_data(form: Form) -> bool:
    return (form.needs.kind == "system" and form.mnemonic != "hlt") or form.mnemonic in _NEVER_COMPILED


def scan_among_data(layout: Layout, piece: range, called: list[int]) -> Scan:
    """`called` lists, in order, the addresses that other code calls."""
    code, bits = layout.image.read(piece.start, len(piece)), 8 * layout.image.word_size
    swept = _sweep(code, bits)
    in_data = bytearray(len(code))
    for span in _data_spans(swept, len(code)):
        in_data[span.start : span.stop] = b"\x01" * len(span)
    kept = {each.position: each for each in swept if not in_data[each.position]}
    if 1 in in_data:
        entries = called[bisect_left(called, piece.start) : bisect_left(called, piece.stop)]
        starts = [entry - piece.start for entry in [*entries, *layout.entries_in(piece)]]
        starts += [0] if layout.is_described(piece.start) else []
        for each in kept.values():
            starts += [target for target in _successors(code, each) if 0 <= target < len(code) and in_data[target]]
        for each in _followed(code, bits, starts):
            in_data[each.position : each.position + each.size] = bytes(each.size)
            for inside in range(each.position + 1, each.position + each.size):
                kept.pop(inside, None)
            kept[each.position] = each
    found = Scan(unread_bytes=in_data.count(1))
    for position, size, form in sorted(kept.values()):
        assert form is not None
        site = piece.start + position
        if form.needs.extensions:
            found.add_instruction(site, form.needs)
        elif form.mnemonic == "cpuid":
            found.cpu_queries.append(site)
        elif _is_long_branch(code[position : position + size], form):
            target = site + size + int.from_bytes(code[position + size - 4 : position + size], "little", signed=True)
            found.add_branch(site, target, is_call=form.mnemonic == "call" and not form.modrm)
    return found


def _decoded(code: bytes, position: int, bits: int) -> _Instruction:
    form, size = measure(code, position, bits)
    return _Instruction(position, size, form) if form and not is_data(form) else _Instruction(position, 1, None)


def _sweep(code: bytes, bits: int) -> list[_Instruction]:
    swept, position = [], 0
    while position < len(code):
        swept.append(_decoded(code, position, bits))
        position += swept[-1].size
    return swept


def _data_spans(swept: list[_Instruction], size: int) -> list[range]:
    """Each begins after the last return or jump before its first sign. It ends at its last, if code follows."""
    spans: list[range] = []
    last_end = 0
    for position, length, form in swept:
        if form and form.mnemonic in _ENDS:
            last_end = position + length
        elif not form and spans and (position - spans[-1].stop < _LONGEST_GAP or last_end < spans[-1].stop):
            spans[-1] = range(spans[-1].start, position + 1)
        elif not form:
            spans.append(range(last_end, position + 1))
    if spans and last_end < spans[-1].stop:
        spans[-1] = range(spans[-1].start, size)
    # A table goes on for a little after its last sign, whereas a stray byte is over at once.
    return [
        range(span.start, min(span.stop + _OUT_OF_STEP_BYTES, size)) if len(span) > _LONGEST_GAP else span
        for span in spans
    ]


def _followed(code: bytes, bits: int, starts: list[int]) -> list[_Instruction]:
    """All that can run after these positions."""
    reached: dict[int, _Instruction] = {}
    while starts:
        position = starts.pop()
        if 0 <= position < len(code) and position not in reached:
            reached[position] = each = _decoded(code, position, bits)
            starts += _successors(code, each)
    return [each for each in reached.values() if each.form]


def _successors(code: bytes, instruction: _Instruction) -> list[int]:
    position, size, form = instruction
    if not form:
        return []
    end = position + size
    following = [] if form.mnemonic in _ENDS else [end]
    if form.mnemonic.startswith(("j", "call", "loop")) and not form.modrm:
        following.append(end + int.from_bytes(code[end - form.immediate : end], "little", signed=True))
    return following


def _is_long_branch(code: bytes, form: Form) -> bool:
    """Direct, or through a slot."""
    is_direct = form.immediate == 4 and not form.modrm
    return form.mnemonic in ("call", "jmp") and (is_direct or code[-6:-4] in (b"\xff\x15", b"\xff\x25"))
