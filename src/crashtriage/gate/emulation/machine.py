"""A process with one thread in Unicorn: its memory and its registers, in one form for every architecture."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import unicorn
from unicorn import arm64_const, arm_const, x86_const

from crashtriage.integers import align_down, align_up

PAGE = 4096
# Reads through a null pointer give zeros. A stub's result often is one, and the code after it still worth running.
NULL_BYTES = 0x8000
MOST_BYTES_MOVED = 64 << 20
STUBS, STUBS_BYTES = 0xB000_0000, 32 << 20
STACK_TOP, _STACK_BYTES = 0xAF00_0000, 8 << 20
_HEAP, _HEAP_BYTES = 0xC000_0000, 512 << 20
# Unicorn would take a gigabyte, and ends the whole program where it cannot have that.
_TRANSLATED_CODE_BYTES = 64 << 20


class Stop(Exception):
    """The function in hand cannot be run any further."""


class _Architecture(NamedTuple):
    """Registers have Unicorn's names."""

    constants: Any
    prefix: str
    engine: tuple[int, int]
    # The newest that Unicorn has. What the audited CPU lacks is replaced by traps.
    model: int
    # The program counter, the stack pointer, the result, and the return address where a register holds it.
    special: str
    arguments: str
    # The number of a system call, and its arguments.
    system_call: str


_ARCHITECTURES = {
    "arm64": _Architecture(
        arm64_const, "UC_ARM64_REG_", (unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM), arm64_const.UC_CPU_ARM64_MAX,
        "pc sp x0 lr", "x0 x1 x2 x3 x4 x5 x6 x7", "x8 x0 x1 x2 x3 x4 x5",
    ),
    "arm": _Architecture(
        arm_const, "UC_ARM_REG_", (unicorn.UC_ARCH_ARM, unicorn.UC_MODE_ARM), arm_const.UC_CPU_ARM_MAX,
        "pc sp r0 lr", "r0 r1 r2 r3", "r7 r0 r1 r2 r3 r4 r5",
    ),
    "x86_64": _Architecture(
        x86_const, "UC_X86_REG_", (unicorn.UC_ARCH_X86, unicorn.UC_MODE_64), x86_const.UC_CPU_X86_BROADWELL,
        "rip rsp rax", "rdi rsi rdx rcx r8 r9", "rax rdi rsi rdx r10 r8 r9",
    ),
    "x86": _Architecture(
        x86_const, "UC_X86_REG_", (unicorn.UC_ARCH_X86, unicorn.UC_MODE_32), x86_const.UC_CPU_X86_BROADWELL,
        "eip esp eax", "", "eax ebx ecx edx esi edi ebp",
    ),
}  # fmt: skip
_THREAD_REGISTERS = {"arm64": "tpidr_el0", "arm": "c13_c0_3", "x86_64": "fs_base"}
_THUMB_STATE = 1 << 5


class Machine:
    """Nothing in it reaches the host: no system call is passed on, and its memory is its own."""

    def __init__(self, arch: str) -> None:
        self.arch = arch
        self.word = 8 if arch in ("arm64", "x86_64") else 4
        self._facts = facts = _ARCHITECTURES[arch]
        self._pc, self._sp, self._result, *self._link = facts.special.split()
        self._arguments = facts.arguments.split()
        self.engine: Any = unicorn.Uc(*facts.engine)
        self.engine.ctl_set_cpu_model(facts.model)
        self.engine.ctl_set_tcg_buffer_size(_TRANSLATED_CODE_BYTES)
        self.engine.mem_map(0, NULL_BYTES, unicorn.UC_PROT_READ)
        self.engine.mem_map(STUBS, STUBS_BYTES)
        for start, size in ((STACK_TOP - _STACK_BYTES, _STACK_BYTES), (_HEAP, _HEAP_BYTES)):
            self.engine.mem_map(start, size, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        self._heap_end = _HEAP
        # By address, the size of each allocation.
        self.sizes: dict[int, int] = {}
        if arch == "arm":
            self.set("c1_c0_2", 0xF << 20)
            self.set("fpexc", 1 << 30)  # These two turn VFP and NEON on.

    def close(self) -> None:
        """The engine's hooks lead back here, so its memory would otherwise wait for the garbage collector."""
        del self.engine

    def get(self, register: str) -> int:
        value: int = self.engine.reg_read(getattr(self._facts.constants, self._facts.prefix + register.upper()))
        return value

    def set(self, register: str, value: int) -> None:
        number = getattr(self._facts.constants, self._facts.prefix + register.upper())
        self.engine.reg_write(number, value % (1 << 8 * self.word))

    def set_thread_pointer(self, address: int) -> None:
        """32-bit x86 would need a table of segments. Its thread's data reads as the zeros at address 0 instead."""
        if self.arch in _THREAD_REGISTERS:
            self.set(_THREAD_REGISTERS[self.arch], address)

    @property
    def pc(self) -> int:
        return self.get(self._pc)

    @property
    def resume_address(self) -> int:
        """The pc, with the bit that marks Thumb code."""
        return self.pc | (self.arch == "arm" and bool(self.get("cpsr") & _THUMB_STATE))

    @property
    def stack_pointer(self) -> int:
        return self.get(self._sp)

    # Memory

    def read(self, address: int, size: int) -> bytes:
        if size > MOST_BYTES_MOVED:
            raise Stop
        return bytes(self.engine.mem_read(address, size))

    def write(self, address: int, data: bytes) -> None:
        if address < NULL_BYTES and data:
            raise Stop
        self.engine.mem_write(address, data)

    def word_at(self, address: int) -> int:
        return int.from_bytes(self.read(address, self.word), "little")

    def write_words(self, address: int, *words: int) -> None:
        self.write(address, self.packed(words))

    def packed(self, words: Iterable[int]) -> bytes:
        return b"".join((each % (1 << 8 * self.word)).to_bytes(self.word, "little") for each in words)

    def string_at(self, address: int) -> bytes:
        """Without its final zero."""
        text = b""
        while 0 not in (piece := self.read(address + len(text), 256 - (address + len(text)) % 256)):
            text += piece
        return text + piece.partition(b"\0")[0]

    def allocate(self, size: int, alignment: int = 16) -> int:
        """Zeros, which are never freed. 0 once the heap is full."""
        address = align_up(self._heap_end + 16, max(alignment, 16))
        if address + size > _HEAP + _HEAP_BYTES or size > _HEAP_BYTES // 3:
            return 0
        self._heap_end, self.sizes[address] = address + size, size
        return address

    def new(self, data: bytes) -> int:
        """A copy on the heap, with a zero behind it."""
        self.write(address := self.allocate(len(data) + 1), data)
        return address

    def new_words(self, *words: int) -> int:
        self.write_words(address := self.allocate((len(words) + 1) * self.word), *words)
        return address

    # Calls

    def argument(self, index: int) -> int:
        """At the first instruction of a function."""
        if index < len(self._arguments):
            return self.get(self._arguments[index])
        return self.word_at(self.stack_pointer + self.word * (index - len(self._arguments) + (not self._link)))

    def system_call(self) -> list[int]:
        """Its number, and its arguments."""
        return [self.get(name) for name in self._facts.system_call.split()]

    @property
    def return_address(self) -> int:
        """At the first instruction of a function."""
        return self.get(self._link[0]) if self._link else self.word_at(self.stack_pointer)

    @property
    def result(self) -> int:
        return self.get(self._result)

    def set_result(self, value: int) -> None:
        self.set(self._result, value)

    def return_with(self, value: int) -> None:
        """Ends a function of which nothing has run."""
        address = self.return_address
        if not self._link:
            self.set(self._sp, self.stack_pointer + self.word)
        self.set_result(value)
        self.jump(address)

    def jump(self, address: int) -> None:
        self.set(self._pc, address)

    def set_stack_pointer(self, address: int) -> None:
        self.set(self._sp, address)

    def prepare_call(self, arguments: list[int], return_address: int, stack_pointer: int) -> None:
        """Puts a call's arguments and return address in place, below that stack pointer."""
        for register, value in zip(self._arguments, arguments, strict=False):
            self.set(register, value)
        pushed = arguments[len(self._arguments) :]
        stack_pointer = align_down(stack_pointer - self.word * len(pushed), 16)
        if self._link:
            self.set(self._link[0], return_address)
        else:
            stack_pointer, pushed = stack_pointer - self.word, [return_address, *pushed]
        self.write_words(stack_pointer, *pushed)
        self.set(self._sp, stack_pointer)
