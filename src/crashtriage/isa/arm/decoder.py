"""Decodes 32-bit ARM and Thumb, and names the extension that an instruction needs."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, ClassVar

from crashtriage.integers import align_up
from crashtriage.isa.arm.operation import TRAPS, ArmOperation, ThumbOperation
from crashtriage.isa.assignments import Cell, Sum
from crashtriage.isa.decoder import SYSTEM, TRAP, UNDECODED, Decoder, Needs, needing
from crashtriage.isa.operation import Operation

# capstone's groups, less their `Has`, most particular first.
_GROUPS = dict(f"Has{pair}".split("=") for pair in """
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
_CONDITIONS = "eq ne hs lo mi pl vs vc hi ls ge lt gt le al nv".split()
_SYSTEM = ("mrc", "mcr", "mrrc", "mrs", "msr", "vmrs", "vmsr", "smc", "hvc", "eret", "swp", "setend")
# The words of a PLT stub, or their top 20 bits.
_LOAD_IP_FROM_LITERAL, _JUMP_THROUGH_IP = 0xE59FC004, 0xE59CF000
_ADD_TO_PC, _JUMP_THROUGH_IP_PLUS = 0xE28FC, 0xE5BCF


class Arm(Decoder):
    family = "arm"
    alignment = 4
    operation_class: ClassVar[type[Operation]] = ArmOperation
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
        """In Thumb, the first halfword of a 32-bit instruction is 0xe800 or above."""
        return 2 if self.is_thumb and code[1:2] < b"\xe8" else 4

    def decode(self, code: bytes, address: int) -> tuple[str, int, Needs]:
        size = self.size_of(code)
        if self._is_if_then(code):
            # Never shown to capstone, which would keep the block's conditions for whatever it decodes next.
            return _if_then(code[0]), 2, needing("v6t2")
        for engine in self._engines:
            if found := next(engine.disasm(code[:size], address), None):
                text = f"{found.mnemonic} {found.op_str}".strip()
                groups = {engine.group_name(group) for group in found.groups}
                if groups & {"HasMVEInt", "HasMVEFloat", "HasV8_1MMainline", "IsMClass", "HasCDE", "HasLOB"}:
                    continue  # Only microcontrollers have it.
                names = [name for group, name in _GROUPS.items() if group in groups]
                if re.search(r"\bd(?:1[6-9]|[23]\d)\b", found.op_str) and "neon" not in names:
                    names.append("d32")
                if found.mnemonic.startswith(("sevl", "esb", "csdb", "hint")):
                    names = []
                return text, size, _special(text) or needing(*dict.fromkeys(names))
        return f".inst 0x{code[:size][::-1].hex()}", size, UNDECODED

    def operation(self, code: bytes, address: int) -> Operation:
        # Several times faster than `decode`, which asks capstone for the details.
        size = self.size_of(code)
        found = None if self._is_if_then(code) else next(self._engines[0].disasm_lite(code[:size], address), None)
        if not found:
            return super().operation(code, address)
        return self.operation_class(f"{found[2]} {found[3]}".strip(), address, size)

    def sweep(self, code: bytes, address: int, is_data: Callable[[int], bool] | None = None) -> Iterator[Operation]:
        """A stripped file does not mark its constants, but the instruction that loads one comes before it."""
        constants: set[int] = set()
        position = 0
        while position + self.alignment <= len(code):
            if address + position in constants or (is_data and is_data(address + position)):
                position += self.alignment
                continue
            operation = self.operation(code[position : position + self.longest], address + position)
            yield operation
            position += operation.size
            if operation.mnemonic in ("tbb", "tbh"):
                position += _table_bytes(code[position:], 1 if operation.mnemonic == "tbb" else 2)
            elif "[pc" in operation.text:
                for _, source in operation.assignments():
                    match source:
                        case Cell(Sum((), start, True), int(size)):
                            constants.update(range(start, start + size))

    def _is_if_then(self, code: bytes) -> bool:
        return self.is_thumb and code[1:2] == b"\xbf" and code[0] & 15 != 0

    def needs_of_text(self, text: str) -> Needs:
        if text.startswith((".inst", "(bad)")) or "UNDEFINED" in text:
            return UNDECODED
        name = next((name for pattern, name in _BY_TEXT.items() if re.match(pattern, text)), None)
        return _special(text) or (needing(name) if name else needing())

    def made_conditional_by(self, operation: Operation, read: Callable[[int, int], bytes]) -> dict[int, int]:
        """An A32 instruction has its condition in its top four bits, where 0xe is "always"."""
        condition = int.from_bytes(read(operation.address + 3, 1)) >> 4
        return {operation.address: condition} if condition < 0xE else {}

    def stub_slot(self, code: bytes, address: int, slot_table: int) -> int | None:
        """Stubs are A32: two or three additions to the pc and a load, or a load of the distance from a literal."""
        if code.startswith(b"\x78\x47"):  # Thumb's `bx pc`, which leads to the stub
            code, address = code[4:], address + 4
        words = [int.from_bytes(code[start : start + 4], "little") for start in range(0, 16, 4)]
        if words[0] == _LOAD_IP_FROM_LITERAL and words[2] == _JUMP_THROUGH_IP:
            return (address + 12 + words[3]) % (1 << 32)
        if words[0] >> 12 != _ADD_TO_PC:
            return None
        slot = address + 8
        for word in words:
            if word >> 12 == _JUMP_THROUGH_IP_PLUS:
                return (slot + (word & 0xFFF)) % (1 << 32)
            slot += _rotated_immediate(word)
        return None


class Thumb(Arm):
    alignment = 2
    operation_class = ThumbOperation
    is_thumb = True

    def made_conditional_by(self, operation: Operation, read: Callable[[int, int], bytes]) -> dict[int, int]:
        """`it` covers one instruction for each letter after the `i`. An `e` stands for the opposite condition."""
        if not operation.mnemonic.startswith("it"):
            return {}
        condition = int.from_bytes(read(operation.address, 1)) >> 4
        block, address = {}, operation.address + operation.size
        for letter in operation.mnemonic.removeprefix("i"):
            block[address] = condition if letter == "t" else condition ^ 1
            address += self.size_of(read(address, 2))
        return block


def _table_bytes(code: bytes, width: int) -> int:
    """The table behind `tbb` or `tbh` has the distances to the cases, in halfwords. It ends at the first case."""
    position, end = 0, len(code)
    while position < end:
        distance = 2 * int.from_bytes(code[position : position + width], "little")
        position += width
        end = min(end, distance) if distance >= position else position
    return align_up(position, 2)


def _rotated_immediate(word: int) -> int:
    """An A32 constant is eight bits, rotated right by twice the four bits above them."""
    value, rotation = word & 0xFF, 2 * (word >> 8 & 0xF)
    return (value >> rotation | value << (32 - rotation)) & 0xFFFFFFFF


def _if_then(byte: int) -> str:
    """The text of an IT instruction. In its mask, each bit above the lowest set one stands for an instruction."""
    condition, mask = byte >> 4, byte & 0xF
    further = f"{mask:04b}".rstrip("0")[:-1]
    letters = "".join("t" if int(bit) == condition & 1 else "e" for bit in further)
    return f"it{letters} {_CONDITIONS[condition]}"


def _special(text: str) -> Needs | None:
    """The needs of a trap or a system instruction; None for any other."""
    if text.startswith(TRAPS):
        return TRAP
    if not text.startswith(_SYSTEM):
        return None
    is_thread_pointer = re.search(r"c13, c0, #?\{?[23]", text.replace("cr", "c"))
    is_status = text.startswith(("mrs", "msr", "vmrs", "vmsr")) and re.search(r"(?i)apsr|cpsr|fpscr", text)
    return needing() if is_thread_pointer or is_status else SYSTEM
