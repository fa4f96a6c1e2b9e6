"""The registers of each architecture, as far as unwinding needs them. Sources: the processors' ABI documents."""

from typing import NamedTuple

Registers = dict[str, int]


class RegisterFile(NamedTuple):
    """`link` holds the return address after a call. It is None where a call pushes that onto the stack."""

    word_size: int
    pc: str
    sp: str
    frame_pointer: str
    link: str | None
    by_dwarf_number: tuple[str, ...]


def numbered(letter: str, first: int, last: int) -> tuple[str, ...]:
    """Such as `x0` to `x7`."""
    return tuple(f"{letter}{number}" for number in range(first, last + 1))


_X86_64 = ("rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", *numbered("r", 8, 15), "rip")
REGISTER_FILES = {
    "arm64": RegisterFile(8, "pc", "sp", "x29", "x30", (*numbered("x", 0, 30), "sp")),
    "arm": RegisterFile(4, "pc", "sp", "r11", "lr", (*numbered("r", 0, 12), "sp", "lr", "pc")),
    "x86_64": RegisterFile(8, "rip", "rsp", "rbp", None, _X86_64),
    "x86": RegisterFile(4, "eip", "esp", "ebp", None, ("eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eip")),
}
