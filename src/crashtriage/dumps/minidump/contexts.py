"""A thread's registers, in the layouts of Windows' CONTEXT and of Breakpad's for ARM."""

import struct

from crashtriage.model.registers import Registers, numbered

# By the number that the system's stream gives the processor. 0x8003 is what Breakpad chose before Windows had one.
ARCHITECTURES = {0: "x86", 10: "x86", 5: "arm", 9: "x86_64", 12: "arm64", 0x8003: "arm64"}
_X86_64 = ("eflags", "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", *numbered("r", 8, 15), "rip")
_LAYOUTS = {
    "x86_64": ("<68xI48x17Q", _X86_64),
    "x86": ("<156x8I4x2I", ("edi", "esi", "ebx", "edx", "ecx", "eax", "ebp", "eip", "eflags", "esp")),
    "arm64": ("<8x33Q", (*numbered("x", 0, 30), "sp", "pc")),
    "arm": ("<4x17I", (*numbered("r", 0, 12), "sp", "lr", "pc", "cpsr")),
}
LONGEST_CONTEXT_BYTES = max(struct.calcsize(layout) for layout, _ in _LAYOUTS.values())


def registers_in(context: bytes, arch: str) -> Registers:
    """Empty if the context is too short."""
    layout, names = _LAYOUTS[arch]
    if len(context) < struct.calcsize(layout):
        return {}
    return dict(zip(names, struct.unpack_from(layout, context), strict=True))
