"""Writes isa/data/x86.json from iced-x86's opcode tables. Needs `pip install '.[tables]'`."""

import json
from collections import defaultdict
from pathlib import Path
from types import ModuleType

import iced_x86 as iced

from crashtriage.isa.tables import extensions

TABLE = Path(__file__).parents[1] / "src/crashtriage/isa/data/x86.json"
RENAMED = {
    "BMI1": "bmi", "SSE4_1": "sse4.1", "SSE4_2": "sse4.2", "CMPXCHG16B": "cx16", "PCLMULQDQ": "pclmul",
    "RDRAND": "rdrnd", "CET_SS": "shstk", "MONITORX": "mwaitx", "D3NOW": "3dnow", "AESKLE": "kl", "HLE_OR_RTM": "rtm",
}  # fmt: skip
IMMEDIATES = {
    "IMM8": 1, "IMM8SEX16": 1, "IMM8SEX32": 1, "IMM8SEX64": 1, "IMM16": 2, "IMM32": 4, "IMM32SEX64": 4, "IMM64": 8,
    "BR16_1": 1, "BR32_1": 1, "BR64_1": 1, "BR16_2": 2, "BR32_4": 4, "BR64_4": 4, "XBEGIN_2": 2, "XBEGIN_4": 4,
    "FARBR2_2": 4, "FARBR4_2": 6, "XMM_IS4": 1, "YMM_IS4": 1, "XMM_IS5": 1, "YMM_IS5": 1, "MEM_OFFS": -1,
}  # fmt: skip
MAPS = {"NORMAL": 0, "T0F": 1, "T0F38": 2, "T0F3A": 3, "MAP5": 5, "MAP6": 6, "MAP8": 8, "MAP9": 9, "MAP10": 10}
PREFIXES = {"NONE": "-", "PNP": "0", "P66": "1", "PF3": "2", "PF2": "3"}


def names(enumeration: ModuleType) -> dict[int, str]:
    return {
        getattr(enumeration, name): name
        for name in dir(enumeration)
        if name[0].isupper() and name != enumeration.__name__.rpartition(".")[2]
    }


KINDS, FEATURES, MNEMONICS = names(iced.OpCodeOperandKind), names(iced.CpuidFeature), names(iced.Mnemonic)


def needs(code: int) -> str:
    info, instruction = iced.OpCodeInfo(code), iced.Instruction()
    instruction.code = code
    mnemonic = MNEMONICS[info.mnemonic]
    if mnemonic in ("UD0", "UD1", "UD2", "INT3", "INT1"):
        return "trap"
    if not info.cpl3 or info.is_privileged or mnemonic in ("MONITOR", "MWAIT", "RDPMC", "VMCALL", "VMMCALL"):
        return "system"
    # An older core runs these as bsf, bsr and no-ops.
    if mnemonic.startswith(("TZCNT", "LZCNT", "RDSSP")):
        return ""
    found = []
    for feature in (FEATURES[number] for number in instruction.cpuid_features()):
        name = RENAMED.get(feature) or feature.lower().replace("_", "-" if feature.startswith("AMX") else "")
        found += [name] if name in extensions("x86") else []
    general = ("avx", "avx512f", "avx512vl")
    return " ".join(sorted(dict.fromkeys(found), key=lambda name: general.index(name) if name in general else -1))


def operand_classes(kinds: list[str]) -> str:
    classes = []
    for kind in kinds:
        register = {
            "XMM": "x",
            "YMM": "y",
            "ZMM": "z",
            "TMM": "t",
            "MM_": "q",
            "K_O": "k",
            "K_R": "k",
            "K_V": "k",
            "KP1": "k",
        }
        letters = register.get(kind[:3], "r" if kind[0] == "R" or kind in ("AL", "AX", "EAX", "CL", "DX") else "")
        letters += "m" * ("MEM" in kind and "REG_MEM" not in kind)
        classes += [letters] if letters else []
    return " ".join(classes)


def modrm(info: iced.OpCodeInfo, kinds: list[str]) -> str:
    if info.op_code_len == 2:
        second = info.op_code & 0xFF
        return f"r{second >> 3 & 7}{'-' if 'STI_OPCODE' in kinds else second & 7}"
    is_memory = any((kind.startswith("MEM") and kind != "MEM_OFFS") or kind == "SIBMEM" for kind in kinds)
    is_register = any(kind.endswith("_RM") for kind in kinds) or info.is_rm_group
    if not (is_memory or is_register or info.is_group or any("OR_MEM" in kind or "_REG" in kind for kind in kinds)):
        return ""
    mod = "-" if info.ignores_mod_bits else "m" if is_memory else "r" if is_register else "-"
    return f"{mod}{info.group_index if info.is_group else '-'}{info.rm_group_index if info.is_rm_group else '-'}"


def operand_size(info: iced.OpCodeInfo, kinds: list[str]) -> str:
    """The sizes that select this row: 2 for a 66 prefix, 8 for REX.W and 4 for neither."""
    if info.encoding != iced.EncodingKind.LEGACY or not info.operand_size:
        return "-"
    sizes = {16: "2", 32: "4", 64: "48" if info.default_op_size64 else "8"}[info.operand_size]
    return "248" if info.force_op_size64 or info.intel_force_op_size64 else sizes


def main() -> None:
    rows = defaultdict(list)
    encodings = {
        iced.EncodingKind.LEGACY: "L",
        iced.EncodingKind.VEX: "V",
        iced.EncodingKind.EVEX: "E",
        iced.EncodingKind.XOP: "X",
    }
    for code in names(iced.Code):
        info = iced.OpCodeInfo(code)
        modes = "3" * (info.mode32 and info.intel_decoder32) + "6" * (info.mode64 and info.intel_decoder64)
        if not info.is_instruction or info.encoding not in encodings or info.decoder_option or info.fwait or not modes:
            continue
        kinds = [KINDS[kind] for kind in info.op_kinds()]
        is_legacy = info.encoding == iced.EncodingKind.LEGACY
        columns = [
            modes,
            PREFIXES[names(iced.MandatoryPrefix)[info.mandatory_prefix]],
            "-" if is_legacy or info.is_wig or info.is_wig32 else str(info.w),
            "-" if is_legacy or info.is_lig else str(info.l),
            operand_size(info, kinds),
            modrm(info, kinds),
            str(sum(IMMEDIATES.get(kind, 0) for kind in kinds)),
            MNEMONICS[info.mnemonic].lower(),
            operand_classes(kinds),
            needs(code),
        ]
        first = info.op_code >> 8 * (info.op_code_len - 1)
        has_register = any(kind.endswith("_OPCODE") and kind != "STI_OPCODE" for kind in kinds)
        for byte in range(first, first + (8 if has_register else 1)):
            key = f"{encodings[info.encoding]}{MAPS[names(iced.OpCodeTableKind)[info.table]]}{byte:02x}"
            # The first row that fits is taken, so those that fit more narrowly go first.
            rank = (info.is_reserved_nop, columns[1] == "-", has_register, "".join(columns[2:6]).count("-"))
            rows[key].append((rank, "|".join(columns)))
    # 3DNow! has one opcode, and picks its operation with the byte that looks like an immediate.
    rows["L10f"].append(((), "36|-|-|-|-|---|1|3dnow|q qm|3dnow"))
    lines = [f"{json.dumps(key)}: {json.dumps([row for _, row in sorted(set(rows[key]))])}" for key in sorted(rows)]
    TABLE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
