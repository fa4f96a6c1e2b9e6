"""Computes a DWARF expression of an unwind table, from real registers and memory (DWARF 5, section 2.5)."""

import operator
from collections.abc import Callable

from crashtriage.binaries.dwarf.encoding import Cursor
from crashtriage.binaries.frame_rules import WordAt
from crashtriage.integers import signed

_DEREF, _CONSTU, _CONSTS, _DUP, _DROP, _OVER, _PICK, _SWAP = 0x06, 0x10, 0x11, 0x12, 0x13, 0x14, 0x15, 0x16
_PLUS_UCONST, _BRANCH, _SKIP, _BREGX, _DEREF_SIZE, _NOP = 0x23, 0x28, 0x2F, 0x92, 0x94, 0x96
_FIXED_CONSTANTS, _LITERALS, _BASE_REGISTERS = range(0x08, 0x10), range(0x30, 0x50), range(0x70, 0x90)
_UNARY: dict[int, Callable[[int], int]] = {0x1F: operator.neg, 0x20: operator.invert}
_BINARY: dict[int, Callable[[int, int], int]] = {
    0x1A: operator.and_, 0x1C: operator.sub, 0x1E: operator.mul, 0x21: operator.or_, 0x22: operator.add,
    0x24: lambda value, bits: value << min(bits, 64), 0x25: operator.rshift, 0x27: operator.xor,
}  # fmt: skip
_COMPARISONS: dict[int, Callable[[int, int], bool]] = {
    0x29: operator.eq, 0x2A: operator.ge, 0x2B: operator.gt, 0x2C: operator.le, 0x2D: operator.lt, 0x2E: operator.ne,
}  # fmt: skip
_MOST_OPERATIONS = 200


def evaluate(expression: bytes, stack: list[int], register: Callable[[int], int], word_at: WordAt, bits: int) -> int:
    """`register` gives a value by DWARF's number. Raises LookupError or ValueError, as a `FrameRule` does."""
    cursor = Cursor(expression, 0)
    for _ in range(_MOST_OPERATIONS):
        if not 0 <= cursor.position < len(expression):
            return stack[-1]
        operation = cursor.integer(1)
        if operation in (_BRANCH, _SKIP):
            distance = signed(cursor.integer(2), 16)
            cursor.position += distance if operation == _SKIP or stack.pop() else 0
        elif operation == _DROP:
            stack.pop()
        elif operation != _NOP:
            stack.append(_result(operation, cursor, stack, register, word_at, bits) % (1 << bits))
    raise ValueError("an expression does not end")


def constant_of(operation: int, cursor: Cursor) -> int | None:
    """The number that the operation pushes. None, with the cursor unmoved, if it is of another kind."""
    if operation in _LITERALS:
        return operation - _LITERALS.start
    if operation in _FIXED_CONSTANTS:
        size_class, is_signed = divmod(operation - _FIXED_CONSTANTS.start, 2)
        return int.from_bytes(cursor.take(1 << size_class), "little", signed=bool(is_signed))
    if operation in (_CONSTU, _CONSTS):
        return cursor.uleb() if operation == _CONSTU else cursor.sleb()
    return None


def _result(
    operation: int, cursor: Cursor, stack: list[int], register: Callable[[int], int], word_at: WordAt, bits: int
) -> int:
    """Takes the operation's operands off the stack."""
    if operation in _BASE_REGISTERS or operation == _BREGX:
        number = cursor.uleb() if operation == _BREGX else operation - _BASE_REGISTERS.start
        return register(number) + cursor.sleb()
    if (constant := constant_of(operation, cursor)) is not None:
        return constant
    if operation in (_DEREF, _DEREF_SIZE):
        return word_at(stack.pop()) % (1 << (bits if operation == _DEREF else 8 * cursor.integer(1)))
    if operation in (_DUP, _OVER, _PICK):
        depth = cursor.integer(1) if operation == _PICK else int(operation == _OVER)
        return stack[-1 - depth]
    if operation == _SWAP:
        return stack.pop(-2)
    if operation == _PLUS_UCONST:
        return stack.pop() + cursor.uleb()
    if operation in _UNARY:
        return _UNARY[operation](stack.pop())
    right, left = stack.pop(), stack.pop()
    if operation in _COMPARISONS:
        return int(_COMPARISONS[operation](signed(left, bits), signed(right, bits)))
    if operation in _BINARY:
        return _BINARY[operation](left, right)
    raise ValueError(f"unknown operation {operation:#x}")
