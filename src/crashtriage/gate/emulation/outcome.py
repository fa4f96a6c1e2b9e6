"""What emulation has shown of one library."""

from dataclasses import dataclass, field
from typing import NamedTuple

from crashtriage.gate.library import Node


class Fault(NamedTuple):
    """How an instruction that the CPU lacks was reached."""

    entry: str
    # From the entry to the instruction's function. One that was called through a pointer may be left out.
    way: list[Node]


@dataclass(slots=True)
class Outcome:
    # By address, in the order in which they were met.
    faults: dict[int, Fault] = field(default_factory=dict)
    # Its constructors and inits that were started, and those that came to their end or to a fault.
    started: int = 0
    ended: int = 0
