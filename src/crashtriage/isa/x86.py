"""x86 and x86-64."""

import re
from functools import cache, cached_property
from typing import Any

from crashtriage.isa import x86_syntax as syntax
from crashtriage.isa.decoder import BASELINE, STRAIGHT, TRAP, UNDECODED, Decoder, Flow, Move, Needs
from crashtriage.isa.tables import table
from crashtriage.isa.x86_encoding import LONGEST, Form, forms, measure
from crashtriage.model import Access

_ONLY_READ = r"cmp[bwlq]?$|test|bt[wlq]?$|push|call|jmp|i?div|i?mul|v?u?comis|fi?(?:ld|add|sub|mul|div|com)|v?ldmxcsr"
_NO_ACCESS = ("lea", "nop", "prefetch")
_ALIGNED_MOVE = r"v?mov(?:ap[sd]|dqa|nt(?:p[sd]|dq))"
_PACKED_SSE = r"(?!mov|lddqu|pcmp[ei]str|pinsr|pextr|pmov|cvt|push|pop)(?:p\w+|\w+p[sd])$"
# The same mnemonics came first with AVX-512, so these need the assembler's {vex} to be meant.
_VEX_AFTER_EVEX = {"avxvnni", "avxifma", "avxneconvert"}


class X86_64(Decoder):
    family = "x86"
    alignment = 1
    longest = LONGEST
    result_register = "rax"
    callee_saved = r"r(?:bx|bp|1[2-5])$"
    bits = 64

    @cached_property
    def capstone(self) -> Any:
        import capstone

        return capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64 if self.bits == 64 else capstone.CS_MODE_32)

    def decode(self, code: bytes, address: int) -> tuple[str, int, Needs]:
        form, size = measure(code, 0, self.bits)
        if not form:
            return f".byte {code[0]:#04x}", 1, UNDECODED
        _, length, mnemonic, operands = next(self.capstone.disasm_lite(code[:size], address), (0, 0, "", ""))
        return f"{mnemonic} {operands}".strip() if length == size else form.mnemonic, size, form.needs

    def needs_of_text(self, text: str) -> Needs:
        statement = syntax.parse(text)
        mnemonic = re.sub(r"^(v?p?cmp)\w+?(p[sdh]|s[sdh])$", r"\1\2", statement.mnemonic)
        mnemonic = re.sub(r"^(v?pclmul)[lh]q[lh]qdq$", r"\1qdq", mnemonic)
        if statement.operands and re.match(r"k\d", statement.operands[0]):
            mnemonic = re.sub(r"^vpcmp(?:n?lt|n?le|neq|eq(?=u))", "vpcmp", mnemonic)
        mnemonic = re.sub(
            r"^cmp\w+xadd$", "cmpbxadd", re.sub(r"^(?:pf|pi2f|pswapd|pavgusb|pmulhrw$)\w*", "3dnow", mnemonic)
        )
        if mnemonic.startswith(("ud", "int3")):
            return TRAP
        known = _forms_by_mnemonic()
        rows = known.get(mnemonic) or known.get(re.sub("ll$|[bwlqsxyz]$", "", mnemonic))
        if not rows:
            return UNDECODED if mnemonic.startswith(("v", "(bad)", ".byte")) else BASELINE
        classes = [kind for kind in map(syntax.operand_class, statement.operands) if kind != "i"]
        is_evex = re.search(r"\{(?:evex|%?k\d|1to|r.-sae|sae)|[xy]mm(?:1[6-9]|[23]\d)", text) is not None

        def fit(row: tuple[str, Form]) -> tuple[bool, ...]:
            encoding, form = row
            wanted = form.operands.split()
            is_late_vex = bool(_VEX_AFTER_EVEX & set(form.needs.extensions))
            return (
                len(wanted) == len(classes) and all(kind in kinds for kind, kinds in zip(classes, wanted, strict=True)),
                all(kind in form.operands for kind in classes),
                is_late_vex == ("{vex}" in text),
                (encoding == "E") == is_evex,
                form.needs is BASELINE,
            )

        return max(rows, key=fit)[1].needs

    def accesses(self, text: str, registers: dict[str, int]) -> list[Access]:
        mnemonic, operands, is_att = syntax.parse(text)
        found = []
        for position, operand in enumerate(operands if not mnemonic.startswith(_NO_ACCESS) else ()):
            if not (memory := syntax.memory(operand)):
                continue
            is_write = position == 0 and not re.match(_ONLY_READ, mnemonic)
            size = memory.size or (_att_size(mnemonic, operands) if is_att else None)
            access = Access("write" if is_write else "read", size, memory.base)
            index = registers.get(memory.index_register) if memory.index_register else 0
            base = registers.get(memory.base) if memory.base else 0
            if index is not None:
                access.offset = self._signed(memory.displacement + index * memory.scale)
            if base is not None and access.offset is not None and memory.base != "rip" and not memory.has_segment:
                access.address = (base + access.offset) % (1 << self.bits)
            if re.match(_ALIGNED_MOVE, mnemonic) or (
                size == 16 and re.match(_PACKED_SSE, mnemonic) and mnemonic[0] != "v"
            ):
                access.alignment = size
            found.append(access)
        if mnemonic.startswith(("push", "call")):
            name, word = ("rsp", 8) if self.bits == 64 else ("esp", 4)
            found.append(Access("write", word, name, -word, registers[name] - word if name in registers else None))
        return found

    def _signed(self, value: int) -> int:
        half = 1 << self.bits - 1
        return (value + half) % (2 * half) - half

    def flow(self, text: str, address: int, size: int) -> Flow:
        found = re.match(r"(?:(?:bnd|notrack|repz?) )?(j\w+|call\w?|ret\w?|loop\w*|ud[012]|int3|hlt)\b ?(\S*)", text)
        if not found:
            return STRAIGHT
        if found[1].startswith(("ret", "ud", "int3", "hlt")):
            return Flow(falls_through=False, is_return=found[1].startswith("ret"))
        target = int(found[2], 0) if re.fullmatch(r"0x[0-9a-f]+|\d", found[2]) else None
        memory = syntax.memory(text) if "[rip" in text else None
        slot = address + size + memory.displacement if memory else None
        is_call = found[1].startswith("call")
        return Flow(not found[1].startswith("jmp"), is_call, not is_call, target=target, slot=slot)

    def move(self, text: str) -> Move:
        mnemonic, operands, _ = syntax.parse(text)
        places = [syntax.full_register(operand.rpartition("ptr ")[2]) for operand in operands]
        if not places or re.match(r"cmp|test|push|nop", mnemonic):
            return Move()
        return Move((places[0],), places[1] if mnemonic in ("mov", "movq", "movl") and len(places) == 2 else None)

    def plt_slot(self, code: bytes, address: int, got: int) -> int | None:
        stub = re.match(rb"(?s)(?:\xf3\x0f\x1e[\xfa\xfb])?\xf2?\xff([\x25\xa3])(....)", code)
        if not stub:
            return None
        origin = got if stub[1] == b"\xa3" else address + stub.end() if self.bits == 64 else 0
        return origin + int.from_bytes(stub[2], "little", signed=True)


class X86(X86_64):
    callee_saved = r"r(?:bx|bp|si|di)$"
    bits = 32


@cache
def _forms_by_mnemonic() -> dict[str, list[tuple[str, Form]]]:
    known: dict[str, list[tuple[str, Form]]] = {}
    for opcode in table("x86.json"):
        for form in forms(opcode):
            known.setdefault(form.mnemonic, []).append((opcode[0], form))
    return known


def _att_size(mnemonic: str, operands: list[str]) -> int | None:
    if widened := re.fullmatch(r"mov[sz]([bwl])[wlq]", mnemonic):
        return {"b": 1, "w": 2, "l": 4}[widened[1]]
    width = next(filter(None, map(syntax.register_width, operands)), None)
    if width and width >= 16:
        scalar = re.search(r"(?:ss|movd)$|(sd|movq|[lh]p[sd])$", mnemonic)
        is_partial = re.search(r"broadcast|insert|extr|insr|pmov|cvt", mnemonic)
        return None if is_partial else (8 if scalar[1] else 4) if scalar else width
    return width or {"b": 1, "w": 2, "l": 4, "q": 8}.get(mnemonic[-1:])
