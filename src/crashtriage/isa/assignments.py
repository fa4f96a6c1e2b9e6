"""What an instruction computes, as far as pointers and indexes go. Registers have their full names."""

from typing import NamedTuple

from crashtriage.isa.operands import Address, Immediate, Operand, Register

_ZERO_REGISTERS = ("xzr", "wzr")


class Sum(NamedTuple):
    """A constant, plus each register times its factor. That a value is widened or narrowed is ignored."""

    terms: tuple[tuple[str, int], ...] = ()
    constant: int = 0
    # The constant comes from the pc, so it is an address in the image.
    is_address: bool = False
    # The product of these two registers is added too.
    product: tuple[str, str] | None = None
    # So is what this memory holds, times its factor.
    loaded: "tuple[Cell, int] | None" = None

    def plus(self, other: "Sum") -> "Sum":
        return Sum(self.terms + other.terms, self.constant + other.constant, self.is_address or other.is_address)

    def times(self, factor: int) -> "Sum":
        return Sum(tuple((name, each * factor) for name, each in self.terms), self.constant * factor)

    @property
    def register(self) -> str | None:
        """The register, if the sum is nothing else."""
        is_plain = len(self.terms) == 1 and not (self.constant or self.is_address or self.product or self.loaded)
        return self.terms[0][0] if is_plain and self.terms[0][1] == 1 else None


class Cell(NamedTuple):
    """Bytes of memory. Either part is None where it cannot be told."""

    address: Sum | None
    size: int | None

    def moved(self, distance: int) -> "Cell":
        return Cell(self.address and self.address.plus(Sum((), distance)), self.size)


class Assignment(NamedTuple):
    """An instruction reads all its sources before it writes any target. A source of None is any other computation."""

    target: str | Cell
    source: Sum | Cell | None = None


def just(register: str, constant: int = 0) -> Sum:
    return Sum(((register, 1),), constant)


def sum_of(operand: Operand) -> Sum | None:
    """The value of a register or of a constant."""
    if isinstance(operand, Register):
        return Sum() if operand.name in _ZERO_REGISTERS else just(operand.full_name)
    return Sum((), operand.value) if isinstance(operand, Immediate) else None


def address_sum(place: Address) -> Sum | None:
    if place.has_segment or place.displacement is None:
        return None
    parts = ((place.base, 1), (place.index_register, place.scale))
    return Sum(tuple((register.full_name, factor) for register, factor in parts if register), place.displacement)


def unknown(*operands: Operand) -> list[Assignment]:
    """The registers among these get values that are not followed."""
    return [Assignment(operand.full_name) for operand in operands if isinstance(operand, Register)]
