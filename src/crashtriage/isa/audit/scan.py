"""Goes through all of a library's code, for instructions beyond the baseline and for the calls between functions."""

import re
import struct
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import compress

from crashtriage.isa import x86_encoding
from crashtriage.isa.arm import Arm
from crashtriage.isa.audit.layout import Layout
from crashtriage.isa.calls import mode_at
from crashtriage.isa.decoder import Decoder, Needs, decoder_for, needing
from crashtriage.isa.tables import reads_id_register, table

ID_REGISTER = "id-register"
# Constants decode as instructions, but seldom this many in a row.
_NEIGHBOURS = 8
_WORDS_AT_A_TIME = 1 << 20
_BRANCH = 0b00101  # b and bl

Progress = Callable[[float], None]


@dataclass(slots=True)
class Scan:
    needs: dict[int, Needs] = field(default_factory=dict)
    # The places that call, or jump to, each address.
    callers: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    cpu_queries: list[int] = field(default_factory=list)


def scan(layout: Layout, progress: Progress) -> Scan:
    found = Scan()
    if layout.library.arch == "arm64":
        _scan_arm64(layout, found, progress)
        return found
    pieces = list(layout.pieces())
    for index, (start, end) in enumerate(pieces):
        if not index % 256:
            progress(index / len(pieces))
        (_scan_arm if layout.library.arch == "arm" else _scan_x86)(layout, found, start, end)
    return found


def decoder_at(layout: Layout, address: int) -> Decoder:
    library = layout.library
    mode = {"a": "arm", "t": "thumb"}.get(layout.region_at(address) or "") if library.arch == "arm" else None
    mode = mode or mode_at(library, address)
    if not mode:
        # Nearly every A32 instruction has the condition "always", or is one of NEON's.
        start, end = layout.function_at(address)
        tops = library.code(start, min(end - start, 256))[3::4]
        is_a32 = not start % 4 and sum(0xE0 <= top < 0xF0 or 0xF2 <= top <= 0xF4 for top in tops) > len(tops) * 0.6
        mode = "arm" if is_a32 else "thumb"
    decoder = decoder_for(mode)
    assert decoder is not None
    return decoder


def _scan_arm64(layout: Layout, found: Scan, progress: Progress) -> None:
    """Decodes each distinct word at most once, and only if its top bits allow it to be more than baseline."""
    prefixes = set(table("arm64.json")["prefixes"])
    # Tables for bytes.translate, which with compress picks words by their top byte far faster than a loop can.
    may_be_special = bytes(any(top << 3 | low in prefixes for low in range(8)) for top in range(256))
    is_branch = bytes(top >> 2 & 31 == _BRANCH for top in range(256))
    total, done = sum(end - start for start, end in layout.sections), 0
    for section_start, end in layout.sections:
        for start in range(section_start, end - 3, 4 * _WORDS_AT_A_TIME):
            progress(done / total)
            code = layout.library.code(start, min(end - start, 4 * _WORDS_AT_A_TIME) & -4)
            words, tops, addresses = array("I", code), code[3::4], range(start, start + len(code), 4)
            done += len(code)
            distinct = set(compress(words, tops.translate(may_be_special)))
            special = {word: needs for word in distinct if word >> 21 in prefixes and (needs := _arm64_needs(word))}
            for address in compress(addresses, map(special.__contains__, words)):
                if _is_arm64_code(layout, address):
                    found.needs[address] = special[words[(address - start) // 4]]
            branches = tops.translate(is_branch)
            for address, word in zip(compress(addresses, branches), compress(words, branches), strict=True):
                found.callers[address + 4 * ((word & 0x1FFFFFF) - (word & 0x2000000))].append(address)


def _arm64_needs(word: int) -> Needs | None:
    # Outside the system and branch groups the low ten bits name only registers, so one word stands for a thousand.
    is_dense = word >> 26 == 0b110101 or word >> 21 == 0xDAC >> 1
    text, needs = _decoded("arm64", (word if is_dense else word & ~0x3FF | 0x42).to_bytes(4, "little"))
    if needs.kind == "undecoded":
        text, needs = _decoded("arm64", word.to_bytes(4, "little"))
    if needs.kind == "system" and reads_id_register(text):
        return needing(ID_REGISTER)
    return needs if needs.extensions else None


@cache
def _decoded(mode: str, code: bytes) -> tuple[str, Needs]:
    decoder = decoder_for(mode)
    assert decoder is not None
    text, _, needs = decoder.decode(code, 0)
    return text, needs


def _is_arm64_code(layout: Layout, address: int) -> bool:
    if region := layout.region_at(address):
        return region != "d"
    if layout.is_described(address):
        return True
    # Assembly often has no unwind entry. Code runs on, undamaged, to a branch; a table of constants does not.
    words = layout.library.code(address, 4 * 8 * _NEIGHBOURS)
    for at in range(0, len(words) - 3, 4):
        text, needs = _decoded("arm64", words[at : at + 4])
        if needs.kind in ("undecoded", "trap"):
            return False
        if text == "ret" or text.startswith("br x"):
            break
        if text.startswith("b ") and abs(int.from_bytes(words[at : at + 3], "little", signed=True)) < 1 << 16:
            break
    return True


def _scan_x86(layout: Layout, found: Scan, start: int, end: int) -> None:
    code = layout.library.code(start, end - start)
    bits = 8 * layout.library.image.word_size
    special: dict[int, Needs] = {}
    position, sound_since = 0, 0
    while position < len(code):
        form, size = x86_encoding.measure(code, position, bits)
        position += size
        if not form or (form.needs.kind == "system" and form.mnemonic != "hlt"):
            # This is data, and so was whatever came since the last return.
            special = {at: needs for at, needs in special.items() if at < start + sound_since}
            if not layout.is_described(start):
                break
        elif form.needs.extensions:
            special[start + position - size] = form.needs
        elif form.mnemonic in ("call", "jmp") and form.immediate == 4 and not form.modrm:
            found.callers[start + position + struct.unpack_from("<i", code, position - 4)[0]].append(
                start + position - size
            )
        elif form.mnemonic == "ret":
            sound_since = position
        elif form.mnemonic == "cpuid":
            found.cpu_queries.append(start + position - size)
    found.needs |= special


def _scan_arm(layout: Layout, found: Scan, start: int, end: int) -> None:
    decoder = decoder_at(layout, start)
    assert isinstance(decoder, Arm)
    run = list(arm_instructions(layout, decoder, start, end))
    for index, (address, text, needs) in enumerate(run):
        if text.startswith(("bl", "b.w", "b ")) and (target := decoder.flow(text, 0, 4).target) is not None:
            # The text was decoded at address 0, and blx counts from a multiple of 4.
            origin = address & -4 if text.startswith("blx") else address
            found.callers[(origin + (target & ~1)) % (1 << 32)].append(address)
        elif needs.extensions:
            near = run[max(index - _NEIGHBOURS, 0) : index + _NEIGHBOURS]
            if layout.region_at(address) or not any(other.kind in ("undecoded", "system") for _, _, other in near):
                found.needs[address] = needs


def arm_instructions(layout: Layout, decoder: Arm, start: int, end: int) -> Iterator[tuple[int, str, Needs]]:
    """Passes over the constants and jump tables that lie among the code, by noting the instructions that read them."""
    code, mode = layout.library.code(start, end - start), "thumb" if decoder.is_thumb else "arm"
    has_regions = layout.region_at(start) is not None
    data: set[int] = set()
    position = 0
    while position + decoder.alignment <= len(code):
        address = start + position
        if address in data or (has_regions and layout.region_at(address) == "d"):
            position += decoder.alignment
            continue
        size = decoder.size_of(code[position : position + 2])
        text, needs = _decoded(mode, code[position : position + size])
        yield address, text, needs
        position += size
        if text.startswith("tb") and "[pc" in text:
            position = _after_jump_table(code, position, 1 if text.startswith("tbb") else 2)
        elif ("[pc" in text or text.startswith("adr")) and (
            literal := re.search(r"#(0x[0-9a-f]+|\d+)\]?$|\[pc\]", text)
        ):
            place = (address + (4 if decoder.is_thumb else 8) & -4) + int(literal[1] or "0", 0)
            length = 16 if text.startswith("adr") else 8 if re.match(r"ldrd|vldr\S* d", text) else 4
            data.update(range(place, place + length, 2))


def _after_jump_table(code: bytes, table_start: int, entry_size: int) -> int:
    """A table ends where the nearest of its cases begins."""
    position, end = table_start, len(code)
    while position < end:
        case = table_start + 2 * int.from_bytes(code[position : position + entry_size], "little")
        position += entry_size
        end = min(end, case) if case >= position else end
    return position + position % 2
