"""What the decoders of all architectures have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import ClassVar, NamedTuple

from crashtriage.isa.tables import extensions
from crashtriage.model import Access, Cpu, Instruction, InstructionKind

_DECODERS = {
    "arm64": ("arm64", "Arm64"), "arm": ("arm", "Arm"), "thumb": ("arm", "Thumb"), "x86": ("x86", "X86"),
    "x86_64": ("x86", "X86_64"),
}  # fmt: skip


class Needs(NamedTuple):
    """What it takes to run an instruction: a kind, and the extensions, the most particular first."""

    kind: InstructionKind
    extensions: tuple[str, ...] = ()


BASELINE, SYSTEM, TRAP, UNDECODED = Needs("baseline"), Needs("system"), Needs("trap"), Needs("undecoded")


class Flow(NamedTuple):
    """Where an instruction goes. `target` is None when it is indirect; `slot` is then where it is read from."""

    falls_through: bool = True
    is_call: bool = False
    is_jump: bool = False
    is_return: bool = False
    target: int | None = None
    slot: int | None = None


STRAIGHT = Flow()


class Move(NamedTuple):
    """What an instruction overwrites and, if it is a plain copy, from where: registers or memory operands."""

    destinations: tuple[str, ...] = ()
    source: str | None = None


class Decoder(ABC):
    family: ClassVar[str]
    alignment: ClassVar[int]
    longest: ClassVar[int] = 4
    result_register: ClassVar[str]
    callee_saved: ClassVar[str]

    @abstractmethod
    def decode(self, code: bytes, address: int) -> tuple[str, int, Needs]:
        """The text, the size and the needs of the instruction that the code starts with."""

    @abstractmethod
    def needs_of_text(self, text: str) -> Needs:
        """For an instruction of which a debugger shows only the text."""

    @abstractmethod
    def accesses(self, text: str, registers: dict[str, int]) -> list[Access]:
        """The memory that the instruction touches, with addresses as far as the registers give them."""

    @abstractmethod
    def flow(self, text: str, address: int, size: int) -> Flow: ...

    @abstractmethod
    def move(self, text: str) -> Move: ...

    @abstractmethod
    def plt_slot(self, code: bytes, address: int, got: int) -> int | None:
        """The slot of the GOT that this code jumps through, if it is a PLT stub."""

    def text_and_size(self, code: bytes, address: int) -> tuple[str, int]:
        return self.decode(code, address)[:2]

    def instruction(self, code: bytes, address: int, cpu: Cpu | None = None) -> Instruction:
        text, size, needs = self.decode(code, address)
        instruction = Instruction(text, code[:size], address=address)
        self.settle(instruction, needs, cpu)
        return instruction

    def instructions(self, code: bytes, address: int, cpu: Cpu | None = None) -> Iterator[Instruction]:
        position = 0
        while position + self.alignment <= len(code):
            yield (found := self.instruction(code[position : position + self.longest], address + position, cpu))
            position += len(found.bytes or b" ")

    def settle(self, instruction: Instruction, needs: Needs, cpu: Cpu | None) -> None:
        instruction.extension = self.extension_to_name(needs, cpu)
        instruction.kind = needs.kind if instruction.extension or needs.kind != "extension" else "baseline"

    def extension_to_name(self, needs: Needs, cpu: Cpu | None) -> str | None:
        """The one that the CPU lacks, or else the most particular."""
        if not needs.extensions:
            return None
        lacking = [name for name in needs.extensions if cpu and cpu.supports(name) is False]
        return next(
            iter(lacking or [name for name in needs.extensions if not extensions(self.family)[name].assumed]), None
        )


def needing(*names: str) -> Needs:
    return Needs("extension", names) if names else BASELINE


def number(text: str) -> int:
    return int(text.replace("#", "").replace(" ", ""), 0)


@cache
def decoder_for(mode: str | None) -> Decoder | None:
    """`mode` is an architecture, or "thumb"."""
    if mode not in _DECODERS:
        return None
    module, name = _DECODERS[mode]
    decoder: Decoder = getattr(import_module(f"crashtriage.isa.{module}"), name)()
    return decoder
