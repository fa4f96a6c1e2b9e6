"""Runs a function's call-frame instructions up to one address (DWARF 5, section 6.4.2).

The result says where each register is saved, relative to the CFA: the caller's stack pointer at the call.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from crashtriage.binaries.dwarf.encoding import Cursor
from crashtriage.binaries.dwarf.expressions import evaluate
from crashtriage.binaries.frame_rules import WordAt
from crashtriage.model.registers import RegisterFile, Registers

# These three hold an operand in their low six bits.
_ADVANCE, _OFFSET, _RESTORE = 0x40, 0x80, 0xC0
_ADVANCE_SIZES = {0x02: 1, 0x03: 2, 0x04: 4}
_OFFSET_EXTENDED, _RESTORE_EXTENDED, _UNDEFINED, _SAME_VALUE, _REGISTER, _REMEMBER, _RECALL = range(0x05, 0x0C)
_CFA, _CFA_REGISTER, _CFA_OFFSET, _CFA_EXPRESSION, _EXPRESSION, _OFFSET_SIGNED, _CFA_SIGNED = range(0x0C, 0x13)
_CFA_OFFSET_SIGNED, _VALUE_OFFSET, _VALUE_OFFSET_SIGNED, _VALUE_EXPRESSION = range(0x13, 0x17)
_ARGUMENTS_SIZE = 0x2E
# Padding, and AArch64's marks of a signed return address. The signature is dropped whether it is marked or not.
_WITHOUT_EFFECT = (0x00, 0x2C, 0x2D)
_MOST_REMEMBERED = 64


class Prologue(NamedTuple):
    """What many functions share, with the instructions that come before each one's own."""

    code_factor: int
    data_factor: int
    return_column: int
    is_signal_frame: bool
    program: bytes


class _Saved(NamedTuple):
    """The caller's value "is" the operand or lies "at" it: an offset from the CFA, or an expression."""

    kind: Literal["at", "is", "register", "undefined"]
    operand: int | bytes = 0


@dataclass(slots=True)
class Row:
    """A `FrameRule`. Registers are known by DWARF's numbers."""

    file: RegisterFile
    return_column: int
    is_signal_frame: bool
    # A register and an offset, or an expression.
    cfa_base: int | bytes = 0
    cfa_offset: int = 0
    saved: dict[int, _Saved] = field(default_factory=dict)

    def caller(self, registers: Registers, word_at: WordAt) -> Registers:
        file, names = self.file, self.file.by_dwarf_number
        if isinstance(self.cfa_base, int):
            cfa = registers[names[self.cfa_base]] + self.cfa_offset
        else:
            cfa = self._computed(self.cfa_base, [], registers, word_at)
        changed = {file.sp: cfa}
        for number, (kind, operand) in self.saved.items():
            try:
                if isinstance(operand, bytes):
                    value = self._computed(operand, [cfa], registers, word_at)
                elif kind == "register":
                    value = registers[names[operand]]
                else:
                    value = 0 if kind == "undefined" else cfa + operand
                changed[names[number]] = word_at(value) if kind == "at" else value
            except LookupError:
                if number == self.return_column:
                    raise
        holder = names[self.return_column]
        changed[file.pc] = changed.pop(holder) if holder in changed else registers[holder]
        return changed

    def _computed(self, expression: bytes, stack: list[int], registers: Registers, word_at: WordAt) -> int:
        names = self.file.by_dwarf_number
        return evaluate(expression, stack, lambda number: registers[names[number]], word_at, 8 * self.file.word_size)


def row_at(prologue: Prologue, program: bytes, distance: int, file: RegisterFile) -> Row:
    """For the instruction that lies `distance` bytes into the function."""
    machine = _Machine(prologue, Row(file, prologue.return_column, prologue.is_signal_frame))
    machine.run(prologue.program, distance)
    machine.initial = dict(machine.row.saved)
    machine.run(program, distance)
    row = machine.row
    # The others are vector registers.
    row.saved = {number: saved for number, saved in row.saved.items() if number < len(file.by_dwarf_number)}
    return row


class _Machine:
    def __init__(self, prologue: Prologue, row: Row) -> None:
        self._prologue = prologue
        self.row = row
        self.initial: dict[int, _Saved] = {}
        self._remembered: list[tuple[int | bytes, int, dict[int, _Saved]]] = []

    def run(self, program: bytes, distance: int) -> None:
        cursor, row, location = Cursor(program, 0), self.row, 0
        while cursor.position < len(program) and location <= distance:
            opcode = cursor.integer(1)
            family, operand = opcode & 0xC0, opcode & 0x3F
            if family == _ADVANCE or opcode in _ADVANCE_SIZES:
                location += self._prologue.code_factor * (operand if family else cursor.integer(_ADVANCE_SIZES[opcode]))
            elif family == _OFFSET:
                row.saved[operand] = _Saved("at", cursor.uleb() * self._prologue.data_factor)
            elif family == _RESTORE or opcode == _RESTORE_EXTENDED:
                self._restore(operand if family else cursor.uleb())
            elif opcode == _REMEMBER and len(self._remembered) < _MOST_REMEMBERED:
                self._remembered.append((row.cfa_base, row.cfa_offset, dict(row.saved)))
            elif opcode == _RECALL:
                row.cfa_base, row.cfa_offset, row.saved = self._remembered.pop()
            elif opcode == _ARGUMENTS_SIZE:
                cursor.uleb()
            elif opcode not in _WITHOUT_EFFECT and not self._set_cfa(opcode, cursor):
                number = cursor.uleb()
                row.saved[number] = self._saved(opcode, number, cursor)

    def _restore(self, number: int) -> None:
        self.row.saved.pop(number, None)
        if number in self.initial:
            self.row.saved[number] = self.initial[number]

    def _set_cfa(self, opcode: int, cursor: Cursor) -> bool:
        """False for an instruction of another kind."""
        row = self.row
        if opcode in (_CFA, _CFA_SIGNED, _CFA_REGISTER):
            row.cfa_base = cursor.uleb()
        if opcode in (_CFA, _CFA_OFFSET):
            row.cfa_offset = cursor.uleb()
        elif opcode in (_CFA_SIGNED, _CFA_OFFSET_SIGNED):
            row.cfa_offset = cursor.sleb() * self._prologue.data_factor
        elif opcode == _CFA_EXPRESSION:
            row.cfa_base = cursor.take(cursor.uleb())
        else:
            return opcode == _CFA_REGISTER
        return True

    def _saved(self, opcode: int, number: int, cursor: Cursor) -> _Saved:
        kind: Literal["at", "is"] = "at" if opcode in (_OFFSET_EXTENDED, _OFFSET_SIGNED, _EXPRESSION) else "is"
        if opcode in (_OFFSET_EXTENDED, _VALUE_OFFSET):
            return _Saved(kind, cursor.uleb() * self._prologue.data_factor)
        if opcode in (_OFFSET_SIGNED, _VALUE_OFFSET_SIGNED):
            return _Saved(kind, cursor.sleb() * self._prologue.data_factor)
        if opcode in (_EXPRESSION, _VALUE_EXPRESSION):
            return _Saved(kind, cursor.take(cursor.uleb()))
        if opcode in (_REGISTER, _SAME_VALUE):
            return _Saved("register", cursor.uleb() if opcode == _REGISTER else number)
        if opcode == _UNDEFINED:
            return _Saved("undefined")
        raise ValueError(f"unknown call-frame instruction {opcode:#x}")
