"""Follows values through registers and memory, as instructions run one after another."""

from typing import Generic, TypeVar

from crashtriage.isa.operands import Address, Operand, Register
from crashtriage.isa.operation import Operation

Label = TypeVar("Label")


class Tracker(Generic[Label]):
    """Knows which places hold a value of interest. The caller labels such a value when an instruction produces it."""

    def __init__(self) -> None:
        self._registers: dict[str, Label] = {}
        # Two addresses are taken to be one place if they are written alike, as a function's spill slots are.
        self._memory: dict[Address, Label] = {}

    def label_of(self, operand: Operand | None) -> Label | None:
        if isinstance(operand, Register):
            return self._registers.get(operand.full_name)
        return self._memory.get(operand._replace(size=None)) if isinstance(operand, Address) else None

    def copied_by(self, operation: Operation) -> Label | None:
        """The label of the value that the operation moves unchanged."""
        return self.label_of(operation.move().source)

    def step(self, operation: Operation, result: Label | None) -> None:
        """Whatever the operation writes now holds `result`, or with None nothing of interest."""
        flow = operation.flow()
        if flow.is_call:
            self._registers = {name: held for name, held in self._registers.items() if name in operation.callee_saved}
            self._assign(Register(operation.result_register, operation.result_register), result)
        elif not flow.is_jump:
            for destination in operation.move().destinations:
                self._assign(destination, result)

    def _assign(self, operand: Operand, label: Label | None) -> None:
        # A label on the stack pointer would spread to every local variable.
        if isinstance(operand, Register) and operand.full_name not in ("sp", "rsp"):
            _set(self._registers, operand.full_name, label)
        elif isinstance(operand, Address):
            _set(self._memory, operand._replace(size=None), label)


Place = TypeVar("Place")


def _set(places: dict[Place, Label], place: Place, label: Label | None) -> None:
    if label is None:
        places.pop(place, None)
    else:
        places[place] = label
