"""What the decoders of all architectures have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib import import_module
from typing import ClassVar, NamedTuple

from crashtriage.isa.operation import Operation
from crashtriage.isa.tables import extensions
from crashtriage.model import Cpu, Instruction, InstructionKind

# Each is a class in the `decoder.py` of a folder.
_DECODERS = {
    "arm64": ("arm64", "Arm64"), "arm": ("arm", "Arm"), "thumb": ("arm", "Thumb"), "x86": ("x86", "X86"),
    "x86_64": ("x86", "X86_64"),
}  # fmt: skip


class Needs(NamedTuple):
    """What it takes to run an instruction: a kind, and the extensions, the most particular first."""

    kind: InstructionKind
    extensions: tuple[str, ...] = ()


BASELINE, SYSTEM, TRAP, UNDECODED = Needs("baseline"), Needs("system"), Needs("trap"), Needs("undecoded")


class Decoder(ABC):
    """Reads one encoding of one architecture."""

    # Names its table of extensions.
    family: ClassVar[str]
    # In bytes: what an instruction's address is a multiple of, and its greatest size.
    alignment: ClassVar[int]
    longest: ClassVar[int] = 4
    operation_class: ClassVar[type[Operation]]

    @abstractmethod
    def decode(self, code: bytes, address: int) -> tuple[str, int, Needs]:
        """The text, the size and the needs of the instruction that the code starts with."""

    @abstractmethod
    def needs_of_text(self, text: str) -> Needs:
        """For an instruction of which a debugger shows only the text."""

    @abstractmethod
    def stub_slot(self, code: bytes, address: int, slot_table: int) -> int | None:
        """The slot of the GOT that this code jumps through, if it is a PLT stub. `slot_table` is the GOT's address."""

    def made_conditional_by(self, operation: Operation, read: Callable[[int, int], bytes]) -> dict[int, int]:
        """The instructions that run only on a condition, with no branch, because of this one; and each condition."""
        return {}

    def operation(self, code: bytes, address: int) -> Operation:
        """What the instruction that the code starts with does."""
        text, size, _ = self.decode(code, address)
        return self.operation_class(text, address, size)

    def sweep(self, code: bytes, address: int, is_data: Callable[[int], bool] | None = None) -> Iterator[Operation]:
        """The instructions of a function, in order. `is_data` tells where the file marks constants among them."""
        position = 0
        while position + self.alignment <= len(code):
            for start, size, mnemonic, operands in self._listed(code[position:], address + position):
                yield self.operation_class(f"{mnemonic} {operands}".strip(), start, size)
                position += size
            if position + self.alignment <= len(code):
                yield (unlisted := self.operation(code[position : position + self.longest], address + position))
                position += unlisted.size

    def _listed(self, code: bytes, address: int) -> Iterable[tuple[int, int, str, str]]:
        """As many instructions as capstone decodes in one call, which is quicker than a call for each."""
        return ()

    def operation_of(self, instruction: Instruction) -> Operation:
        return self.operation_class(instruction.text, instruction.address or 0, len(instruction.bytes or b""))

    def instruction(self, code: bytes, address: int, cpu: Cpu | None = None) -> Instruction:
        """The instruction that the code starts with, as a verdict shows it."""
        text, size, needs = self.decode(code, address)
        instruction = Instruction(text, code[:size], address=address)
        self.classify(instruction, needs, cpu)
        return instruction

    def instructions(self, code: bytes, address: int, cpu: Cpu | None = None) -> Iterator[Instruction]:
        position = 0
        while position + self.alignment <= len(code):
            found = self.instruction(code[position : position + self.longest], address + position, cpu)
            yield found
            position += len(found.bytes) if found.bytes else 1

    def classify(self, instruction: Instruction, needs: Needs, cpu: Cpu | None) -> None:
        """Sets its kind, and what goes with that kind."""
        instruction.kind, instruction.extension = needs.kind, self.extension_to_name(needs, cpu)
        if needs.kind == "extension" and not instruction.extension:
            instruction.kind = "baseline"
        elif needs.kind == "system":
            instruction.system_register = self.operation_of(instruction).system_register()
        elif needs.kind == "trap":
            instruction.ubsan_check = self.operation_of(instruction).ubsan_check()

    def extension_to_name(self, needs: Needs, cpu: Cpu | None) -> str | None:
        """The one that the CPU lacks, or else the most particular. None if every usual CPU has them all."""
        lacking = [name for name in needs.extensions if cpu and cpu.supports(name) is False]
        unusual = [name for name in needs.extensions if not extensions(self.family)[name].assumed]
        return next(iter(lacking or unusual), None)


def needing(*names: str) -> Needs:
    """The needs of an instruction of these extensions; of none, the baseline's."""
    return Needs("extension", names) if names else BASELINE


@cache
def decoder_for(mode: str | None) -> Decoder | None:
    """`mode` is an architecture, or "thumb". None for one that we cannot decode."""
    if mode not in _DECODERS:
        return None
    folder, name = _DECODERS[mode]
    decoder: Decoder = getattr(import_module(f"crashtriage.isa.{folder}.decoder"), name)()
    return decoder
