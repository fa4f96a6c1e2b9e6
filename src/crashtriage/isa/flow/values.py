"""Values in a function, each as a sum of things that cannot be followed further back by arithmetic.

Two places hold the same value if they hold equal sums, since each part stands for one run of one instruction.
"""

from dataclasses import dataclass
from typing import NamedTuple

from crashtriage.isa.assignments import Cell
from crashtriage.isa.flow.stack import Slot

# A register's full name, or bytes of the stack.
Place = str | Slot


@dataclass(frozen=True, slots=True)
class Incoming:
    """What a place held on entry."""

    place: Place


@dataclass(frozen=True, slots=True)
class Returned:
    """The result of a call."""

    site: int


@dataclass(frozen=True, slots=True)
class Loaded:
    """What an instruction read from memory other than the stack's slots."""

    site: int
    cell: Cell


@dataclass(frozen=True, slots=True)
class Merged:
    """What a place holds where paths meet that gave it different values, at these instructions."""

    place: Place
    sites: frozenset[int]


@dataclass(frozen=True, slots=True)
class Computed:
    """The outcome of anything else."""

    place: Place
    site: int


@dataclass(frozen=True, slots=True)
class Imported:
    """The address of a symbol in another library."""

    name: str


# The stack pointer on entry, and the address at which the image is loaded.
STACK, IMAGE = "stack", "image"
Part = Incoming | Returned | Loaded | Merged | Computed | Imported | str


class Value(NamedTuple):
    """`constant`, plus each part times its factor."""

    terms: frozenset[tuple[Part, int]] = frozenset()
    constant: int = 0

    def plus(self, other: "Value", factor: int = 1) -> "Value":
        factors = dict(self.terms)
        for part, each in other.terms:
            factors[part] = factors.get(part, 0) + each * factor
        return Value(frozenset(term for term in factors.items() if term[1]), self.constant + other.constant * factor)

    def minus(self, other: "Value") -> "Value":
        return self.plus(other, -1)

    def has(self, part: Part) -> bool:
        return (part, 1) in self.terms

    @property
    def addends(self) -> list[Part]:
        """The parts that are not scaled. A pointer can only be one of these."""
        return [part for part, factor in self.terms if factor == 1]

    @property
    def only_part(self) -> Part | None:
        """The part, if the value is that plus a constant."""
        return next(iter(self.addends), None) if len(self.terms) == 1 else None


def locates_variable(part: Part | None) -> bool:
    """Whether an address that counts from the part is that of a local or a global, which no pointer was read for."""
    return part in (STACK, IMAGE) or isinstance(part, Imported)


def value_of(part: Part, constant: int = 0) -> Value:
    return Value(frozenset({(part, 1)}), constant)
