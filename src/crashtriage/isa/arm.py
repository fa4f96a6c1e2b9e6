"""32-bit ARM, in its A32 and Thumb encodings."""

import re
from functools import cached_property
from typing import Any

from crashtriage.isa.decoder import STRAIGHT, SYSTEM, TRAP, UNDECODED, Decoder, Flow, Move, Needs, needing, number
from crashtriage.model import Access

# capstone's groups, most particular first.
_GROUPS = dict(pair.split("=") for pair in """
    MatMulInt8=i8mm BF16=bf16 FP16FML=fp16fml V8_3a=v8.3a FullFP16=fullfp16 FPRegs16=fullfp16 DotProd=dotprod
    V8_1a=v8.1a SB=sb AES=aes SHA2=sha2 Crypto=aes CRC=crc AcquireRelease=acquire-release FPARMv8=fp-armv8
    V8=fp-armv8 DivideInARM=hwdiv-arm DivideInThumb=hwdiv VFP4=vfp4 FP16=fp16 MP=mp NEON=neon VFP3=vfp3 VFP2=vfp2
    DB=v7 V7=v7 V6T2=v6t2
""".split())  # fmt: skip
# For an instruction of which only the text is known. The first that fits decides.
_BY_TEXT = {
    r"v(?:[su]|us)mmla|v(?:us|su)dot": "i8mm", r"\S*\.bf16": "bf16", r"vfm[as]l\.": "fp16fml",
    r"vc(?:add|mla)|vjcvt": "v8.3a", r"v[su]dot": "dotprod", r"vqrdml[as]h": "v8.1a", r"aes|vmull\.p64": "aes",
    r"sha(?:1|256)": "sha2", r"crc32": "crc", r"ld(?:a|aex)[bhd]?\b|stl(?:ex)?[bhd]?\b": "acquire-release",
    r"vcvt[bt]?\w*\.(?:f16\.f32|f32\.f16)": "fp16", r"v\S*\.f16|vins|vmovx": "fullfp16",
    r"vsel|vm(?:ax|in)nm|vrint|vcvt[amnp]\.": "fp-armv8", r"vfn?m[as]": "vfp4", r"[su]div": "hwdiv", r"pldw": "mp",
    r"sb$": "sb",
    r"v(?:ld|st)[1-4]|v.*\bq\d|v[a-z]+\.[isup]?(?:8|16|32|64) d|v(?:and|orr|eor|bic|bsl|dup|ext|tbl)": "neon",
    r"v.*\bd(?:1[6-9]|[23]\d)": "d32",
    r"vmov\w*\.f\d\d \w+, #": "vfp3", r"v": "vfp2", r"[di][sm]b": "v7", r"mov[wt]|[su]bfx|bf[ic]|rbit|mls": "v6t2",
}  # fmt: skip
_CONDITION = r"(?:eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)"
_CONDITIONS = "eq ne hs lo mi pl vs vc hi ls ge lt gt le al nv".split()
_ALIASES = {"sb": "r9", "sl": "r10", "fp": "r11", "ip": "r12", "r13": "sp", "r14": "lr", "r15": "pc"}
_transfer = re.compile(
    rf"(?:(v?)(ld|st)(r|rex|a|aex|l|lex)(s?[bh]|d)?|(v)(ld|st)[1-4]){_CONDITION}?(?:\.\w+)? (.*?)\[(\w+)(.*?)\]"
)
_multiple = re.compile(rf"(v?)(ldm|stm|push|pop)(ia|db|ib|da)?{_CONDITION}?(?:\.w)? (?:(\w+)!?, )?\{{(.*)\}}")
_branch = re.compile(rf"(b|bl|blx|bx|cbn?z|tb[bh])({_CONDITION})?(?:\.[wn])? (?:\w+, )?#?(\S+)")


class Arm(Decoder):
    family = "arm"
    alignment = 4
    result_register = "r0"
    callee_saved = r"r(?:[4-9]|1[01])$"
    is_thumb = False

    @cached_property
    def _engines(self) -> list[Any]:
        """ARMv8 dropped some encodings and added others, so one engine cannot decode both."""
        import capstone

        mode = capstone.CS_MODE_THUMB if self.is_thumb else capstone.CS_MODE_ARM
        engines = [capstone.Cs(capstone.CS_ARCH_ARM, mode | extra) for extra in (capstone.CS_MODE_V8, 0)]
        for engine in engines:
            engine.detail = True
        return engines

    def size_of(self, code: bytes) -> int:
        return 2 if self.is_thumb and code[1:2] < b"\xe8" else 4

    def decode(self, code: bytes, address: int) -> tuple[str, int, Needs]:
        size = self.size_of(code)
        if self.is_thumb and size == 2 and code[1:2] == b"\xbf" and code[0] & 15:
            # Never shown to capstone, which would keep the block's conditions for whatever it decodes next.
            return _if_then(code[0]), 2, needing("v6t2")
        for engine in self._engines:
            if found := next(engine.disasm(code[:size], address), None):
                text = f"{found.mnemonic} {found.op_str}".strip()
                groups = {engine.group_name(group) for group in found.groups}
                if groups & {"HasMVEInt", "HasMVEFloat", "HasV8_1MMainline", "IsMClass", "HasCDE", "HasLOB"}:
                    continue
                names = [name for group, name in _GROUPS.items() if f"Has{group}" in groups]
                if re.search(r"\bd(?:1[6-9]|[23]\d)\b", found.op_str) and "neon" not in names:
                    names.append("d32")
                if found.mnemonic.startswith(("sevl", "esb", "csdb", "hint")):
                    names = []
                return text, size, _special(text) or needing(*dict.fromkeys(names))
        return f".inst 0x{code[:size][::-1].hex()}", size, UNDECODED

    def needs_of_text(self, text: str) -> Needs:
        if text.startswith((".inst", "(bad)")) or "UNDEFINED" in text:
            return UNDECODED
        name = next((name for pattern, name in _BY_TEXT.items() if re.match(pattern, text)), None)
        return _special(text) or (needing(name) if name else needing())

    def accesses(self, text: str, registers: dict[str, int]) -> list[Access]:
        if found := _transfer.match(text):
            is_vector, is_list = found[1] == "v", found[5] == "v"
            size = {"b": 1, "h": 2, "d": 8}.get((found[4] or " ")[-1], 8 if is_vector and found[7][:1] == "d" else 4)
            size = 8 * _count(found[7]) if is_list else size
            access = Access("write" if "st" in (found[2], found[6]) else "read", size, found[8])
            hint = re.match(r" ?:(\w+)", found[9])
            access.offset = 0 if hint else _offset(found[9].lstrip(", "), registers)
            if hint:
                access.alignment = int(hint[1], 0) // 8
            elif not is_list and (is_vector or found[3] != "r" or found[4] == "d"):
                access.alignment = 4 if found[3] == "r" else size
        elif found := _multiple.match(text):
            size = _count(found[5]) * (8 if found[1] and found[5].startswith("d") else 4)
            access = Access("write" if found[2] in ("stm", "push") else "read", size, found[4] or "sp", alignment=4)
            access.offset = {"db": -size, "ib": 4, "da": 4 - size}.get("db" if found[2] == "push" else found[3], 0)
        else:
            return []
        base = _register(access.base or "", registers)
        if base is not None and access.offset is not None and access.base != "pc":
            access.address = (base + access.offset) % (1 << 32)
        return [access]

    def flow(self, text: str, address: int, size: int) -> Flow:
        if found := _branch.match(text):
            target = int(found[3], 0) if re.fullmatch(r"0x[0-9a-f]+|0|[1-9]\d*", found[3]) else None
            if target is not None:
                # The low bit of a target says that it is Thumb code, as it does in a function pointer.
                target |= self.is_thumb != (found[1] == "blx")
            if found[1] in ("bl", "blx"):
                return Flow(is_call=True, target=target)
            is_conditional = bool(found[2]) or found[1].startswith("cb")
            return Flow(is_conditional, is_jump=found[3] != "lr", is_return=found[3] == "lr", target=target)
        if found := re.match(rf"(pop|ldm|ldr|mov|add)\w*?({_CONDITION})?(?:\.w)? (?:pc,|.*pc\}})", text):
            is_return = found[1] in ("pop", "ldm") or text.endswith("lr") or "[sp]" in text
            return Flow(bool(found[2]), is_jump=not is_return, is_return=is_return)
        return Flow(falls_through=False) if _special(text) is TRAP else STRAIGHT

    def move(self, text: str) -> Move:
        mnemonic, _, operands = re.sub(r"\b(?:sb|sl|fp|ip)\b", lambda alias: _ALIASES[alias[0]], text).partition(" ")
        mnemonic, (first, _, rest) = mnemonic.removesuffix(".w"), operands.partition(", ")
        if mnemonic == "str":
            return Move((rest,), first)
        if mnemonic.startswith(("st", "vst", "cm", "tst", "teq", "push")):
            return Move()
        if mnemonic.startswith(("ldrd", "ldm", "pop")):
            return Move(tuple(re.findall(r"r\d+", operands)))
        return Move((first,), rest if mnemonic in ("mov", "movs", "ldr") else None)

    def plt_slot(self, code: bytes, address: int, got: int) -> int | None:
        """Stubs are A32: two or three additions to the pc and a load, or a load of the distance from a literal."""
        if code.startswith(b"\x78\x47"):  # Thumb's `bx pc`, which leads to the stub
            code, address = code[4:], address + 4
        words = [int.from_bytes(code[start : start + 4], "little") for start in range(0, 16, 4)]
        if words[0] == 0xE59FC004 and words[2] == 0xE59CF000:
            return (address + 12 + words[3]) % (1 << 32)
        slot = address + 8
        for word in words if words[0] >> 12 == 0xE28FC else ():
            if word >> 12 == 0xE5BCF:
                return (slot + (word & 0xFFF)) % (1 << 32)
            rotation = (word >> 8 & 15) * 2
            slot += (word & 255) >> rotation | (word & 255) << 32 - rotation & 0xFFFFFFFF
        return None


class Thumb(Arm):
    alignment = 2
    is_thumb = True


def _if_then(byte: int) -> str:
    condition, mask = byte >> 4, byte & 15
    count = 4 - (mask & -mask).bit_length()
    arms = "".join("t" if (mask >> 3 - index & 1) == condition & 1 else "e" for index in range(count))
    return f"it{arms} {_CONDITIONS[condition]}"


def _special(text: str) -> Needs | None:
    if text.startswith(("udf", "bkpt", "trap", "hlt")):
        return TRAP
    is_thread_pointer = re.search(r"c13, c0, #?\{?[23]", text.replace("cr", "c"))
    is_status = text.startswith(("mrs", "msr", "vmrs", "vmsr")) and re.search(r"(?i)apsr|cpsr|fpscr", text)
    is_system = text.startswith(
        ("mrc", "mcr", "mrrc", "mrs", "msr", "vmrs", "vmsr", "smc", "hvc", "eret", "swp", "setend")
    )
    return (needing() if is_thread_pointer or is_status else SYSTEM) if is_system else None


def _register(name: str, registers: dict[str, int]) -> int | None:
    name = _ALIASES.get(name, name)
    return next((value for known, value in registers.items() if _ALIASES.get(known, known) == name), None)


def _offset(text: str, registers: dict[str, int]) -> int | None:
    if not text or re.fullmatch(r"#-?(?:0x[0-9a-f]+|0|[1-9]\d{0,9})", text):
        return number(text or "0")
    index = re.fullmatch(r"(-?)(\w+)(?:, lsl #(\d\d?))?", text)
    value = _register(index[2], registers) if index else None
    if not index or value is None:
        return None
    offset = (-value if index[1] else value) << int(index[3] or 0)
    return (offset + (1 << 31)) % (1 << 32) - (1 << 31)


def _count(register_list: str) -> int:
    spans = re.findall(r"[a-z]+(\d{0,2})(?:\[\d?\])?(?:-[a-z](\d\d?))?", register_list)
    return sum(int(last) - int(first) + 1 if first and last else 1 for first, last in spans)
