"""Decodes AArch64, and names the extension that an instruction needs."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from crashtriage.isa.arm64.operation import Arm64Operation
from crashtriage.isa.arm64.references import adrp_page
from crashtriage.isa.decoder import SYSTEM, TRAP, UNDECODED, Decoder, Needs, needing
from crashtriage.isa.operation import Operation
from crashtriage.isa.tables import table

# capstone's groups, less their `Has`, most particular first. A group that is not here, such as NEON, is baseline.
_GROUPS = dict(f"Has{pair}".split("=") for pair in """
    SME_LUTv2=sme-lutv2 SMEF8F16=sme-f8f16 SMEF8F32=sme-f8f32 SMEF16F16=sme-f16f16 SMEF64F64=sme-f64f64
    SMEI16I64=sme-i16i64 B16B16=sve-b16b16 FP8DOT2=fp8dot2 SSVE_FP8DOT2=fp8dot2 FP8DOT4=fp8dot4 SSVE_FP8DOT4=fp8dot4
    FP8FMA=fp8fma SSVE_FP8FMA=fp8fma FP8=fp8 FAMINMAX=faminmax LUT=lut CPA=cpa SME2p1=sme2p1 SME2=sme2 SME=sme
    SVE2p1=sve2p1 SVE2p1_or_HasSME=sve2p1 SVE2p1_or_HasSME2=sve2p1 SVE2p1_or_HasSME2p1=sve2p1 SVE2AES=sve2-aes
    SVE2SM4=sve2-sm4 SVE2SHA3=sve2-sha3 SVE2BitPerm=sve2-bitperm MatMulFP32=f32mm MatMulFP64=f64mm SVE2=sve2
    SVE2orSME=sve2 SVE2orSME2=sve2 SVE=sve SVEorSME=sve MatMulInt8=i8mm BF16=bf16 FP16FML=fp16fml
    ComplxNum=complxnum FullFP16=fullfp16 DotProd=dotprod RDM=rdm SM4=sm4 SHA3=sha3 SHA2=sha2 AES=aes CRC=crc
    CSSC=cssc THE=the D128=d128 LSE128=lse128 LSE=lse LOR=lor RCPC3=rcpc3 RCPC_IMMO=rcpc-immo RCPC=rcpc
    PAuthLR=pauth-lr PAuth=pauth JS=jsconv AltNZCV=altnzcv FlagM=flagm FRInt3264=fptoint SB=sb MOPS=mops MTE=mte
    TME=tme WFxT=wfxt LS64=ls64 XS=xs HBC=hbc GCS=gcs
""".split())  # fmt: skip
# capstone gives no group for these system instructions, which a program may use where the extension is.
_SYSTEM_EXTENSIONS = {
    r"sms(?:tart|top)|.*\b(?:svcr|tpidr2_el0)": "sme", r".*\brndr": "rand", r".*\bdit\b": "dit", r".*\bssbs\b": "ssbs",
    r".*\btco\b|dc c?i?g(?:z|d)?va": "mte", r"dc cvadp": "ccdp", r"dc cvap": "ccpp", r".*\bfpmr\b": "fp8",
    r"cfinv": "flagm", r"[ax][ax]flag": "altnzcv", r"sb$": "sb", r"dsb \w+nxs": "xs",
}  # fmt: skip
_FREE_TO_PROGRAMS = r".*\b(?:nzcv|fpcr|fpsr|tpidr_el0|tpidrro_el0|dczid_el0)\b"
_SYSTEM = frozenset("mrs msr sys sysl dc ic at tlbi hvc smc eret drps dcps1 dcps2 dcps3".split())
_HINTS = range(0xD503201F, 0xD5033000, 0x20)
_ADRP_X16, _ADRP_MASK = 0x90000010, 0x9F00001F
_LOAD_X17_FROM_X16, _LOAD_MASK = 0xF9400211, 0xFFC003FF
_BTI_C = bytes.fromhex("5f2403d5")
_REGISTER_KIND = r"\b(?P<letter>za|zt|pn|[zpvhbsdqxw])\d{0,2}[hv]?(?:\.(?P<lanes>\d{0,2}[bhsdq]))?\b"


class Arm64(Decoder):
    family = "arm64"
    alignment = 4
    operation_class = Arm64Operation

    @cached_property
    def capstone(self) -> Any:
        import capstone

        engine = capstone.Cs(capstone.CS_ARCH_AARCH64, capstone.CS_MODE_ARM)
        engine.detail = True
        return engine

    def decode(self, code: bytes, address: int) -> tuple[str, int, Needs]:
        word = int.from_bytes(code[:4], "little")
        found = next(self.capstone.disasm(code[:4], address), None)
        if not found:
            return f".inst {word:#010x}", 4, UNDECODED
        text = f"{found.mnemonic} {found.op_str}".strip()
        groups = {self.capstone.group_name(group) or "" for group in found.groups}
        if groups & {"HasAMX", "HasMUL53", "HasAppleSys"}:  # Apple's private instructions
            return f".inst {word:#010x}", 4, UNDECODED
        # An old core takes a hint that it does not know, PAC and BTI among them, for a no-op.
        names = [] if word in _HINTS else [name for group, name in _GROUPS.items() if group in groups]
        if "sve-b16b16" in names and "za" in text:
            names[names.index("sve-b16b16")] = "sme-b16b16"
        return text, 4, _special(text) or needing(*dict.fromkeys(names))

    def operation(self, code: bytes, address: int) -> Operation:
        # Several times faster than `decode`, which asks capstone for the details.
        _, _, mnemonic, operands = next(self.capstone.disasm_lite(code[:4], address), (0, 0, "udf", ""))
        return Arm64Operation(f"{mnemonic} {operands}".strip(), address, 4)

    def _listed(self, code: bytes, address: int) -> Iterable[tuple[int, int, str, str]]:
        return list(self.capstone.disasm_lite(code, address))

    def needs_of_text(self, text: str) -> Needs:
        if text.startswith((".inst", "(bad)")):
            return UNDECODED
        shapes = table("arm64.json")["mnemonics"].get(text.partition(" ")[0], {})
        return _special(text) or needing(*shapes.get(operand_shape(text), shapes.get("*", "")).split())

    def stub_slot(self, code: bytes, address: int, slot_table: int) -> int | None:
        """A stub is `adrp x16, page` and `ldr x17, [x16, #offset]`, perhaps after `bti c`."""
        if code.startswith(_BTI_C):
            code, address = code[4:], address + 4
        first, second = (int.from_bytes(code[start : start + 4], "little") for start in (0, 4))
        if first & _ADRP_MASK != _ADRP_X16 or second & _LOAD_MASK != _LOAD_X17_FROM_X16:
            return None
        return adrp_page(first, address) + 8 * (second >> 10 & 0xFFF)


def operand_shape(text: str) -> str:
    """The kinds of register in an instruction, which with its mnemonic decide the extension. It keys arm64.json."""
    kinds = re.findall(_REGISTER_KIND, text.partition(" ")[2].partition("<")[0])
    return ",".join(dict.fromkeys(f"{'x' if letter == 'w' else letter}{lanes}" for letter, lanes in kinds))


def _special(text: str) -> Needs | None:
    """The needs of a trap or a system instruction; None for any other."""
    mnemonic, text = text.partition(" ")[0], text.lower()
    if mnemonic in ("udf", "brk", "hlt"):
        return TRAP
    if mnemonic in _SYSTEM or mnemonic in ("smstart", "smstop", "cfinv", "xaflag", "axflag", "sb", "dsb"):
        for pattern, extension in _SYSTEM_EXTENSIONS.items():
            if re.match(pattern, text):
                return needing(extension)
        return needing() if mnemonic == "dsb" or re.match(_FREE_TO_PROGRAMS, text) else SYSTEM
    return None
