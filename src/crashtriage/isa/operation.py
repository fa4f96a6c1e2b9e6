"""What an instruction does, in one form for every architecture."""

import re
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from crashtriage.integers import signed
from crashtriage.isa.assignments import Assignment, Cell, Sum, sum_of
from crashtriage.isa.operands import Address, Immediate, Operand, Register
from crashtriage.model import Access, AccessKind
from crashtriage.model.instructions import SystemRegister

_names_pc = re.compile("pc|rip|adr")


class Flow(NamedTuple):
    """Where an instruction goes. `target` is None when it is indirect; `slot` may then be where it is read from."""

    falls_through: bool = True
    is_call: bool = False
    is_jump: bool = False
    is_return: bool = False
    target: int | None = None
    slot: int | None = None


STRAIGHT = Flow()


class Move(NamedTuple):
    """What an instruction overwrites. `source` is None unless it is a plain copy, load or store."""

    destinations: tuple[Operand, ...] = ()
    source: Operand | None = None


class Operation(ABC):
    """One instruction, taken apart.

    It is made from the text, because that is all that a debugger's listing has. The text is parsed once, when the
    operands are first needed, and everything else is worked out from them.
    """

    __slots__ = ("_operands", "address", "mnemonic", "size", "text")

    # The width of an address.
    bits: ClassVar[int]
    # By the calling convention, as full names.
    result_register: ClassVar[str]
    callee_saved: ClassVar[frozenset[str]]

    def __init__(self, text: str, address: int = 0, size: int = 0) -> None:
        self.text = text
        self.address = address
        self.size = size
        self.mnemonic = text.partition(" ")[0]
        self._operands: tuple[Operand, ...] | None = None

    @property
    def operands(self) -> tuple[Operand, ...]:
        """In the order of the architecture's own manual."""
        if self._operands is None:
            self._operands = self._parse_operands()
        return self._operands

    @abstractmethod
    def _parse_operands(self) -> tuple[Operand, ...]: ...

    @abstractmethod
    def flow(self) -> Flow: ...

    @abstractmethod
    def move(self) -> Move: ...

    @abstractmethod
    def assignments(self) -> list[Assignment]:
        """All that it writes to registers and to memory, unless it is a call or a jump. The text must be capstone's."""

    def destination(self) -> Sum | Cell | None:
        """For an indirect call or jump, where it takes its target from. None if it computes one."""
        return sum_of(self.operands[0]) if self.operands else None

    def may_depend_on_address(self) -> bool:
        """If not, its text alone says what it does, and the result can be kept for every instruction of that text."""
        return _names_pc.search(self.text) is not None

    def is_padding(self) -> bool:
        return self.mnemonic.startswith("nop")

    @abstractmethod
    def accesses(self, registers: dict[str, int]) -> list[Access]:
        """The memory that it touches, with addresses as far as these values of the registers give them."""

    @abstractmethod
    def sets_flags(self) -> bool:
        """Whether it may change the condition flags."""

    def copies_flags(self) -> bool:
        """Whether the value that it writes depends on the condition flags."""
        return False

    def system_register(self) -> SystemRegister | None:
        """For a system instruction, the kind of register that it reads."""
        return None

    def ubsan_check(self) -> int | None:
        """For a trap, the number that -fsanitize-trap has put in it."""
        return None

    def pc_relative_address(self) -> int | None:
        """The address that it computes from the pc alone."""
        return None

    def memory_operand(self) -> Address | None:
        """The first, where there are two."""
        return next((operand for operand in self.operands if isinstance(operand, Address)), None)

    def last_immediate(self) -> int | None:
        """The last operand, if it is a constant. That is where a branch has its target."""
        last = self.operands[-1] if self.operands else None
        return last.value if isinstance(last, Immediate) else None

    def register_value(self, full_name: str, registers: dict[str, int]) -> int | None:
        """By whichever of its names the report has for the register."""
        return self._value_of(Register(full_name, full_name), registers)

    def _value_of(self, register: Register, registers: dict[str, int]) -> int | None:
        return registers.get(register.name)

    def _access(self, kind: AccessKind, size: int | None, place: Address, registers: dict[str, int]) -> Access:
        access = Access(kind, size, place.base.name if place.base else None, self._offset(place, registers))
        # The pc's value during an instruction is not the one that a report prints.
        if access.offset is not None and access.base not in ("pc", "rip") and not place.has_segment:
            base = self._value_of(place.base, registers) if place.base else 0
            access.address = None if base is None else (base + access.offset) % (1 << self.bits)
        return access

    def _offset(self, place: Address, registers: dict[str, int]) -> int | None:
        index = self._value_of(place.index_register, registers) if place.index_register else 0
        if index is None or place.displacement is None:
            return None
        if place.index_half:
            index = signed(index, 32) if place.index_half == "signed" else index % (1 << 32)
        return signed(place.displacement + index * place.scale, self.bits)
