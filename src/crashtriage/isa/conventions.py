"""How functions are called on Linux and Android, and DWARF's numbers for the registers."""

from typing import NamedTuple

from crashtriage.model.registers import REGISTER_FILES, numbered


class Convention(NamedTuple):
    """Registers have their full names."""

    arguments: tuple[str, ...]
    # The second holds the rest of a result that is wider than a word.
    results: tuple[str, str]
    # All that a call may change.
    scratch: frozenset[str]
    stack_pointer: str
    frame_pointers: tuple[str, ...]
    # Without the pc, which holds no variable.
    by_dwarf_number: tuple[str, ...]
    # How far a call moves the stack pointer, to push the return address.
    call_bytes: int = 0


CONVENTIONS = {
    "arm64": Convention(
        arguments=numbered("x", 0, 7),
        results=("x0", "x1"),
        scratch=frozenset({*numbered("x", 0, 18), "x30"}),
        stack_pointer="sp",
        frame_pointers=("x29",),
        by_dwarf_number=REGISTER_FILES["arm64"].by_dwarf_number,
    ),
    "arm": Convention(
        arguments=numbered("r", 0, 3),
        results=("r0", "r1"),
        scratch=frozenset({*numbered("r", 0, 3), "r12", "lr"}),
        stack_pointer="sp",
        frame_pointers=("r7", "r11"),
        by_dwarf_number=REGISTER_FILES["arm"].by_dwarf_number[:-1],
    ),
    "x86_64": Convention(
        arguments=("rdi", "rsi", "rdx", "rcx", "r8", "r9"),
        results=("rax", "rdx"),
        scratch=frozenset({"rax", "rcx", "rdx", "rsi", "rdi", *numbered("r", 8, 11)}),
        stack_pointer="rsp",
        frame_pointers=("rbp",),
        by_dwarf_number=REGISTER_FILES["x86_64"].by_dwarf_number[:-1],
        call_bytes=8,
    ),
}
