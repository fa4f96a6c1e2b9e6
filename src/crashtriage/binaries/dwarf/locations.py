"""Where a variable is: location lists and expressions (DWARF 5, section 2.6)."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from crashtriage.binaries.dwarf import encoding as dw
from crashtriage.binaries.dwarf.entries import Entry
from crashtriage.binaries.dwarf.expressions import constant_of
from crashtriage.binaries.dwarf.unit import Unit
from crashtriage.binaries.source import Base, Piece, Stay

_ADDR, _DEREF = 0x03, 0x06
_MINUS, _MUL, _PLUS, _PLUS_UCONST, _SHL = 0x1C, 0x1E, 0x22, 0x23, 0x24
_REGISTERS, _BASE_REGISTERS = range(80, 112), range(112, 144)
_REGX, _FBREG, _PIECE, _IMPLICIT_VALUE, _STACK_VALUE, _ADDRX = 0x90, 0x91, 0x93, 0x9E, 0x9F, 0xA1
_ENTRY_VALUES, _GNU_ADDRX = (0xA3, 0xF3), 0xFB


class _Sum(NamedTuple):
    terms: dict[Base, int]
    constant: int
    reads: int = 0


def stays(variable: Entry) -> list[Stay]:
    """For a variable that has a location. A stay has no pieces if its expression says more than a sum can."""
    unit = variable.unit
    if (expression := variable.block(dw.AT_LOCATION)) is not None:
        return [Stay(None, partial(pieces, unit, expression))]
    listed = unit.location_list(variable.attributes[dw.AT_LOCATION])
    # gcc gives an empty range to a value that is replaced before the instruction there runs.
    return [Stay(range(low, max(high, low + 1)), partial(pieces, unit, expression)) for low, high, expression in listed]


def pieces(unit: Unit, expression: bytes) -> tuple[Piece, ...]:
    """Those that are understood, up to the first operation that is not."""
    return tuple(_Evaluation(unit, expression).pieces())


def register_named_by(expression: bytes) -> int | None:
    return expression[0] - _REGISTERS.start if len(expression) == 1 and expression[0] in _REGISTERS else None


class _Evaluation:
    def __init__(self, unit: Unit, expression: bytes) -> None:
        self._unit = unit
        self._cursor = dw.Cursor(expression, 0)
        self._stack: list[_Sum] = []
        # Otherwise the top of the stack is the variable's address.
        self._is_value = False

    def pieces(self) -> Iterator[Piece]:
        cursor, offset = self._cursor, 0
        while cursor.position < len(cursor.data):
            operation = cursor.integer(1)
            if operation == _PIECE:
                size = cursor.uleb()
                yield from self._finished(offset, size)
                offset += size
            elif not self._push(operation) and not self._combine(operation):
                return
        yield from self._finished(offset, None)

    def _finished(self, offset: int, size: int | None) -> list[Piece]:
        tops, reads = self._stack[-1:], not self._is_value
        self._stack, self._is_value = [], False
        return [Piece(tuple(top.terms.items()), top.constant, top.reads + reads, offset, size) for top in tops]

    def _push(self, operation: int) -> bool:
        """Carries out an operation that takes nothing from the stack."""
        cursor, base, constant = self._cursor, None, 0
        if operation in _REGISTERS or operation == _REGX:
            base = Base("register", cursor.uleb() if operation == _REGX else operation - _REGISTERS.start)
            self._is_value = True
        elif operation in _BASE_REGISTERS:
            base, constant = Base("register", operation - _BASE_REGISTERS.start), cursor.sleb()
        elif operation == _FBREG:
            base, constant = Base("frame"), cursor.sleb()
        elif operation == _ADDR:
            base, constant = Base("image"), cursor.integer(self._unit.address_size)
        elif operation in (_ADDRX, _GNU_ADDRX):
            base, constant = Base("image"), self._unit.indexed_address(cursor.uleb())
        elif operation in _ENTRY_VALUES:
            register = register_named_by(cursor.take(cursor.uleb()))
            if register is None:
                return False
            base = Base("entry", register)
        elif (number := constant_of(operation, cursor)) is not None:
            constant = number
        elif operation == _IMPLICIT_VALUE:
            cursor.take(cursor.uleb())
            return True
        else:
            return False
        self._stack.append(_Sum({base: 1} if base else {}, constant))
        return True

    def _combine(self, operation: int) -> bool:
        stack = self._stack
        if operation == _STACK_VALUE:
            self._is_value = True
            return True
        if operation == _DEREF and stack:
            stack[-1] = stack[-1]._replace(reads=stack[-1].reads + 1)
            return True
        if operation == _PLUS_UCONST:
            stack.append(_Sum({}, self._cursor.uleb()))
            operation = _PLUS
        if len(stack) < 2 or stack[-1].reads or stack[-2].reads:
            return False
        right, left = stack.pop(), stack.pop()
        if operation in (_PLUS, _MINUS):
            right = _times(right, 1 if operation == _PLUS else -1)
            terms = Counter(left.terms)
            terms.update(right.terms)
            stack.append(_Sum(terms, left.constant + right.constant))
        elif operation in (_MUL, _SHL) and not right.terms:
            stack.append(_times(left, right.constant if operation == _MUL else 1 << right.constant % 64))
        else:
            return False
        return True


def _times(value: _Sum, factor: int) -> _Sum:
    return _Sum({base: each * factor for base, each in value.terms.items()}, value.constant * factor)
