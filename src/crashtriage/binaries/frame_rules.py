"""How a function's caller is found, in no file format's terms."""

from collections.abc import Callable
from typing import Protocol

from crashtriage.model.registers import Registers

# Gives the word at an address of the process, and raises LookupError if that is not known.
WordAt = Callable[[int], int]


class FrameRule(Protocol):
    """What an unwind table says of one instruction."""

    @property
    def is_signal_frame(self) -> bool:
        """The "caller" was interrupted, so its pc is exact and not a return address."""

    def caller(self, registers: Registers, word_at: WordAt) -> Registers:
        """The registers that differ in the caller, the pc and the stack pointer among them. A pc of 0 ends the stack.

        Raises LookupError if it needs a register or memory that is not known, and ValueError if it is damaged.
        """
