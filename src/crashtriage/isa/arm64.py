"""AArch64."""

import re
from functools import cached_property
from typing import Any

from crashtriage.isa.decoder import STRAIGHT, SYSTEM, TRAP, UNDECODED, Decoder, Flow, Move, Needs, needing, number
from crashtriage.isa.tables import table
from crashtriage.model import Access

# capstone's groups, most particular first. A group that is not here, such as HasNEON, is baseline.
_GROUPS = dict(pair.split("=") for pair in """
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
_SYSTEM = (
    "mrs",
    "msr",
    "sys",
    "sysl",
    "dc",
    "ic",
    "at",
    "tlbi",
    "hvc",
    "smc",
    "eret",
    "drps",
    "dcps1",
    "dcps2",
    "dcps3",
)
_memory = re.compile(r"\[(x\d+|sp)(?:, ([^\]]+))?\](!?)")
_REGISTER_BYTES = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}
_ATOMIC = ("cas", "swp", "ldadd", "ldclr", "ldeor", "ldset", "ldsm", "ldum")
_HINTS = range(0xD503201F, 0xD5033000, 0x20)


class Arm64(Decoder):
    family = "arm64"
    alignment = 4
    result_register = "x0"
    callee_saved = r"x(?:19|2\d)$"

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
        names = [] if word in _HINTS else [name for group, name in _GROUPS.items() if f"Has{group}" in groups]
        if "sve-b16b16" in names and "za" in text:
            names[names.index("sve-b16b16")] = "sme-b16b16"
        return text, 4, _special(text) or needing(*dict.fromkeys(names))

    def text_and_size(self, code: bytes, address: int) -> tuple[str, int]:
        _, _, mnemonic, operands = next(self.capstone.disasm_lite(code[:4], address), (0, 0, "udf", ""))
        return f"{mnemonic} {operands}".strip(), 4

    def needs_of_text(self, text: str) -> Needs:
        if text.startswith((".inst", "(bad)")):
            return UNDECODED
        shapes = table("arm64.json")["mnemonics"].get(text.partition(" ")[0], {})
        return _special(text) or needing(*shapes.get(operand_shape(text), shapes.get("*", "")).split())

    def accesses(self, text: str, registers: dict[str, int]) -> list[Access]:
        mnemonic, _, operands = text.partition(" ")
        found = _memory.search(operands)
        if not found or not mnemonic.startswith(("ld", "st", "cas", "swp")):
            return []
        is_write = mnemonic.startswith(("st", *_ATOMIC))
        access = Access("write" if is_write else "read", _size(mnemonic, operands[: found.start()]), found[1])
        access.offset = _offset(found[2], registers)
        base = _register(found[1], registers)
        if base is not None and access.offset is not None:
            access.address = (base + access.offset) % (1 << 64)
        if mnemonic.startswith(_ATOMIC) or re.match(r"ld(?:a?x|ar|ap)|st(?:l?x|lr|lu)", mnemonic):
            access.alignment = access.size
        return [access]

    def flow(self, text: str, address: int, size: int) -> Flow:
        if text[0] not in "bctruh":
            return STRAIGHT
        mnemonic = text.partition(" ")[0]
        label = re.search(r"[ #](0x[0-9a-f]+|\d+)(?: <.*)?$", text)
        target = int(label[1], 0) if label else None
        if mnemonic == "bl" or mnemonic.startswith("blr"):
            return Flow(is_call=True, target=target)
        if mnemonic.startswith(("b.", "bc.")) or mnemonic in ("b", "cbz", "cbnz", "tbz", "tbnz"):
            return Flow(falls_through=mnemonic != "b", is_jump=True, target=target)
        if mnemonic in ("br", "braa", "brab", "braaz", "brabz"):
            return Flow(falls_through=False, is_jump=True)
        if mnemonic.startswith("ret") or mnemonic in ("brk", "udf", "hlt"):
            return Flow(falls_through=False, is_return=mnemonic.startswith("ret"))
        return STRAIGHT

    def move(self, text: str) -> Move:
        mnemonic, _, operands = re.sub(r"\bw(\d)", r"x\1", text).partition(" ")
        first, _, rest = operands.partition(", ")
        if mnemonic in ("str", "stur"):
            return Move((rest,), first)
        if mnemonic.startswith(("st", "cm", "tst", "ccm", "prf")):
            return Move()
        if mnemonic == "ldp":
            return Move((first, rest.partition(",")[0]))
        return Move((first,), rest if mnemonic in ("mov", "ldr", "ldur") else None)

    def plt_slot(self, code: bytes, address: int, got: int) -> int | None:
        text = "; ".join(instruction.text for instruction in self.instructions(code[:12], address))
        stub = re.match(r"(?:bti c; )?adrp x16, #?(\w+); ldr x17, \[x16(?:, #(\w+))?\]", text)
        return int(stub[1], 0) + int(stub[2] or "0", 0) if stub else None


def operand_shape(text: str) -> str:
    """The kinds of register in an instruction, which with its mnemonic decide the extension."""
    kinds = re.findall(
        r"\b(?:(za|zt|pn|[zpvhbsdqxw])\d{0,2}[hv]?(?:\.(\d{0,2}[bhsdq]))?)\b", text.partition(" ")[2].partition("<")[0]
    )
    return ",".join(dict.fromkeys(f"{'x' if letter == 'w' else letter}{lanes}" for letter, lanes in kinds))


def _special(text: str) -> Needs | None:
    mnemonic, text = text.partition(" ")[0], text.lower()
    if mnemonic in ("udf", "brk", "hlt"):
        return TRAP
    if mnemonic in _SYSTEM or mnemonic in ("smstart", "smstop", "cfinv", "xaflag", "axflag", "sb", "dsb"):
        for pattern, extension in _SYSTEM_EXTENSIONS.items():
            if re.match(pattern, text):
                return needing(extension)
        return needing() if mnemonic == "dsb" or re.match(_FREE_TO_PROGRAMS, text) else SYSTEM
    return None


def _register(name: str, registers: dict[str, int]) -> int | None:
    return registers.get(name, registers.get({"x29": "fp", "x30": "lr"}.get(name, name)))


def _offset(text: str | None, registers: dict[str, int]) -> int | None:
    if not text:
        return 0
    if re.fullmatch(r"#?-?(?:0x[0-9a-f]+|0|[1-9]\d{0,9})", text):
        return number(text)
    index = re.fullmatch(r"([xw])(\d+)(?:, (\w+)(?: #(\d))?)?", text)
    value = _register(f"x{index[2]}", registers) if index else None
    if not index or value is None:
        return None
    bits = 32 if index[1] == "w" else 64
    value %= 1 << bits
    return (value - (1 << bits) if value >> bits - 1 and index[3] != "uxtw" else value) << int(index[4] or 0)


def _size(mnemonic: str, operands: str) -> int | None:
    if "{" in operands:
        vectors = re.findall(r"v(\d+)\.(\d*)([bhsd])", operands)
        if not vectors:
            return None
        count = (int(vectors[-1][0]) - int(vectors[0][0])) % 32 + 1
        lanes = 1 if mnemonic.endswith("r") else int(vectors[0][1] or 1)
        return count * lanes * _REGISTER_BYTES[vectors[0][2]]
    is_pair = re.fullmatch(r"(?:ld|st)\w{0,2}p(?:sw)?|casp\w*", mnemonic) is not None and mnemonic != "ldap"
    last = operands.rstrip(", ").rpartition(" ")[2][:1]
    size = 4 if mnemonic.endswith("sw") else {"b": 1, "h": 2}.get(mnemonic[-1]) or _REGISTER_BYTES.get(last)
    return size and size * (1 + is_pair)
