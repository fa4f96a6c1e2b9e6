"""What Linux puts on the stack as it calls a signal's handler (asm/sigcontext.h, and each port's signal.c).

The handler returns to a trampoline, with its stack pointer at that frame. Not every trampoline has an unwind table,
so the frame is read directly.
"""

from collections.abc import Iterator
from typing import NamedTuple

from crashtriage.binaries.window import occurrences
from crashtriage.dumps.address_space import AddressSpace
from crashtriage.dumps.linux import records
from crashtriage.model import Signal
from crashtriage.model.registers import Registers, numbered

_LONGEST_TRAMPOLINE = 12
# qemu writes -1 for every signal.
_NO_TRAP = 256
_LARGEST_FRAME = 32 * 1024


class _Layout(NamedTuple):
    """Offsets are from the start of the frame."""

    # The forms of its trampoline, in hex: each loads the number of sigreturn, and calls the kernel.
    trampolines: tuple[str, ...]
    siginfo: int | None
    context: int
    # The words of the context. `address` and `trap` are of the thread's last fault.
    names: list[str]
    # Bytes that every such frame has, and where.
    mark: bytes
    mark_offset: int


_X86_64 = [*numbered("r", 8, 15), *"rdi rsi rbp rbx rdx rax rcx rsp rip eflags - - trap - address".split()]
_X86 = "- - - - edi esi ebp esp ebx edx ecx eax trap - eip - eflags - - - - address".split()
_ARM = ["-", "-", "-", *numbered("r", 0, 12), "sp", "lr", "pc", "cpsr", "address"]
_ARM64 = ["address", *numbered("x", 0, 30), "sp", "pc", "pstate"]
# The marks are the selectors of user code, and the headers of the records of floating-point registers.
_SELECTORS, _FPSIMD, _VFP = map(bytes.fromhex, ("3300000000002b00", "0180504610020000", "01504656"))
_LAYOUTS = {
    "x86": [
        _Layout(("b8ad000000cd80",), 12, 160, _X86, b"\x23\0\0\0", 220),
        _Layout(("58b877000000cd80",), None, 4, _X86, b"\x23\0\0\0", 64),
    ],
    "x86_64": [_Layout(("48c7c00f0000000f05", "b80f0000000f05"), 304, 40, _X86_64, _SELECTORS, 184)],
    "arm64": [_Layout(("681180d2010000d4",), 0, 304, _ARM64, _FPSIMD, 592)],
    "arm": [
        _Layout(("ad70a0e3000000ef", "ad70a0e3ad0090ef", "ad2700df", "4ff0ad0700df"), 0, 148, _ARM, _VFP, 360),
        _Layout(("7770a0e3000000ef", "7770a0e3770090ef", "772700df", "4ff0770700df"), None, 20, _ARM, _VFP, 232),
    ],
}


class SignalFrame(NamedTuple):
    """All but the registers can be left over from an earlier signal, or be no more than what the stack held."""

    registers: Registers
    # The kernel fills in the siginfo only for a handler that asks for it.
    stated: Signal | None
    address: int
    # The number of x86's exception.
    trap: int | None


def is_trampoline(space: AddressSpace, pointer: int) -> bool:
    return bool(_layouts_for(space, space.code_address(pointer)))


def _layouts_for(space: AddressSpace, pc: int) -> list[_Layout]:
    code = space.read(pc, _LONGEST_TRAMPOLINE).hex()
    return [layout for layout in _LAYOUTS.get(space.arch, []) if code.startswith(layout.trampolines)]


class SignalFrames:
    def __init__(self, space: AddressSpace) -> None:
        self._space = space
        self._layouts = _LAYOUTS.get(space.arch, [])
        self._possible: dict[int, tuple[list[_Layout], bool]] = {}

    def at(self, pc: int, sp: int, *, is_exact: bool = True) -> SignalFrame | None:
        """The frame, if the pc is a trampoline's. Where the code is not at hand, the frame's own mark must show it."""
        if pc not in self._possible:
            has_code = self._space.read(pc, 1)
            self._possible[pc] = (_layouts_for(self._space, pc), True) if has_code else (self._layouts, False)
        layouts, is_sure = self._possible[pc]
        for layout in layouts:
            # After a guess, the stack pointer may be too low.
            reach = _LARGEST_FRAME if is_sure and not is_exact else 0
            distance = self._space.memory.read(sp + layout.mark_offset, reach + len(layout.mark)).find(layout.mark)
            if is_sure or distance == 0:
                return self._read(layout, sp + max(distance, 0))
        return None

    def left_behind(self, pc: int, sp: int) -> Iterator[SignalFrame]:
        """Of a handler that has just returned to these registers. Its frame still lies below the stack pointer."""
        space, size = self._space, self._space.registers.word_size
        mapping = space.mapping_at(sp)
        start = max(sp - _LARGEST_FRAME, mapping.start if mapping else 0)
        for at in occurrences(space.memory.read(start, sp - start), sp.to_bytes(size, "little")):
            for layout in self._layouts:
                frame = self._read(layout, start + at - layout.context - size * layout.names.index(space.registers.sp))
                if frame and frame.registers[space.registers.pc] == pc:
                    yield frame

    def _read(self, layout: _Layout, start: int) -> SignalFrame | None:
        memory, arch = self._space.memory, self._space.arch
        context = memory.read(start + layout.context, len(layout.names) * memory.word_size)
        if len(context) < len(layout.names) * memory.word_size:
            return None
        registers = records.registers_in(context, arch, layout.names)
        siginfo = b"" if layout.siginfo is None else memory.read(start + layout.siginfo, records.SIGINFO_BYTES)
        stated = records.signal_in(siginfo, arch).signal if len(siginfo) == records.SIGINFO_BYTES else None
        address, trap = registers.pop("address"), registers.pop("trap", _NO_TRAP)
        return SignalFrame(registers, stated, address, trap if trap < _NO_TRAP else None)
