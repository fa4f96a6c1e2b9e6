"""Decodes x86 and x86-64, and names the extension that an instruction needs."""

import re
from collections.abc import Iterable
from functools import cache, cached_property
from typing import Any, ClassVar

from crashtriage.isa.decoder import BASELINE, TRAP, UNDECODED, Decoder, Needs
from crashtriage.isa.operation import Operation
from crashtriage.isa.tables import table
from crashtriage.isa.x86.encoding import LONGEST, Form, forms, measure
from crashtriage.isa.x86.operation import X86_64Operation, X86Operation
from crashtriage.isa.x86.syntax import operand_class

# Disassemblers spell an immediate or a condition into some mnemonics. These give the table's names for them.
_TABLE_NAMES = {
    r"^(?P<compare>v?p?cmp)\w+?(?P<type>p[sdh]|s[sdh])$": r"\g<compare>\g<type>",
    r"^(?P<multiply>v?pclmul)[lh]q[lh]qdq$": r"\g<multiply>qdq",
    r"^(?:pf|pi2f|pswapd|pavgusb|pmulhrw$)\w*": "3dnow",
    r"^cmp\w+xadd$": "cmpbxadd",
}
_MASK_COMPARISON = r"^vpcmp(?:n?lt|n?le|neq|eq(?=u))"
_ATT_SUFFIX = r"ll$|[bwlqsxyz]$"
# Masks, broadcasts, rounding modes and the upper sixteen registers.
_ONLY_IN_EVEX = r"\{(?:evex|%?k\d|1to|r.-sae|sae)|[xy]mm(?:1[6-9]|[23]\d)"
_STUB = rb"""(?xs)
    (?:\xf3\x0f\x1e[\xfa\xfb])? \xf2?               # endbr, and the prefix bnd
    \xff (?: \x25 | (?P<from_table>\xa3) )          # jmp [rip + N] or, in 32-bit code, [N] or [ebx + N]
    (?P<displacement>....)
"""
# The same mnemonics came first with AVX-512, so these need the assembler's {vex} to be meant.
_VEX_AFTER_EVEX = {"avxvnni", "avxifma", "avxneconvert"}


class X86_64(Decoder):
    family = "x86"
    alignment = 1
    longest = LONGEST
    operation_class: ClassVar[type[Operation]] = X86_64Operation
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
        # capstone does not know the newest instructions, and the table has at least their mnemonics.
        return f"{mnemonic} {operands}".strip() if length == size else form.mnemonic, size, form.needs

    def _listed(self, code: bytes, address: int) -> Iterable[tuple[int, int, str, str]]:
        return list(self.capstone.disasm_lite(code, address))

    def needs_of_text(self, text: str) -> Needs:
        operation = self.operation_class(text)
        classes = [kind for kind in map(operand_class, operation.operands) if kind != "i"]
        mnemonic = operation.mnemonic
        for spelled, name in _TABLE_NAMES.items():
            mnemonic = re.sub(spelled, name, mnemonic)
        if classes[:1] == ["k"]:
            mnemonic = re.sub(_MASK_COMPARISON, "vpcmp", mnemonic)
        if mnemonic.startswith(("ud", "int3")):
            return TRAP
        known = _forms_by_mnemonic()
        rows = known.get(mnemonic) or known.get(re.sub(_ATT_SUFFIX, "", mnemonic))
        if not rows:
            return UNDECODED if mnemonic.startswith(("v", "(bad)", ".byte")) else BASELINE
        is_evex = re.search(_ONLY_IN_EVEX, text) is not None

        def fit(row: tuple[str, Form]) -> tuple[bool, ...]:
            """How well a row of the table fits the text, the weightiest test first."""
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

    def stub_slot(self, code: bytes, address: int, slot_table: int) -> int | None:
        stub = re.match(_STUB, code)
        if not stub:
            return None
        displacement = int.from_bytes(stub["displacement"], "little", signed=True)
        if stub["from_table"]:
            return slot_table + displacement
        return address + stub.end() + displacement if self.bits == 64 else displacement


class X86(X86_64):
    operation_class = X86Operation
    bits = 32


@cache
def _forms_by_mnemonic() -> dict[str, list[tuple[str, Form]]]:
    known: dict[str, list[tuple[str, Form]]] = {}
    for opcode in table("x86.json"):
        for form in forms(opcode):
            known.setdefault(form.mnemonic, []).append((opcode[0], form))
    return known
