"""The unwind rules of a .sym file: STACK CFI, and STACK WIN for 32-bit Windows. Both are written in postfix."""

import operator
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from crashtriage.binaries.breakpad.records import Index
from crashtriage.binaries.frame_rules import FrameRule, WordAt
from crashtriage.integers import align_down
from crashtriage.model.registers import RegisterFile, Registers

_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv, "%": operator.mod, "@": align_down,
}  # fmt: skip
# A function of 32-bit Windows may pop its own arguments, so each frame tells the next how large those are.
_CALLEE_PARAMETERS = ".cbCalleeParams"
_ARM64_ALIASES = {"fp": "x29", "lr": "x30"}


class _Postfix:
    def __init__(self, values: Registers, word_at: WordAt, bits: int) -> None:
        self.values = dict(values)
        self._word_at = word_at
        self._bits = bits
        self._stack: list[str | int] = []

    def run(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            if token == "^":
                self._stack.append(self._word_at(self.pop()))
            elif token == "=":
                value = self.pop()
                self.values[str(self._stack.pop())] = value
            elif token in _OPERATORS:
                right, left = self.pop(), self.pop()
                if not right and token in "/%@":
                    raise ValueError("a rule divides by zero")
                self._stack.append(_OPERATORS[token](left, right) % (1 << self._bits))
            else:
                self._stack.append(int(token) if token.lstrip("-").isdecimal() else token.lstrip("$"))

    def pop(self) -> int:
        top = self._stack.pop()
        return top if isinstance(top, int) else self.values[top]

    def value_of(self, tokens: list[str]) -> int:
        self.run(tokens)
        return self.pop()


class _CfiRule(NamedTuple):
    file: RegisterFile
    # By register, and for `.cfa` and `.ra`.
    expressions: dict[str, list[str]]
    is_signal_frame: bool = False

    def caller(self, registers: Registers, word_at: WordAt) -> Registers:
        file, postfix = self.file, _Postfix(registers, word_at, 8 * self.file.word_size)
        postfix.values[".cfa"] = postfix.value_of(self.expressions[".cfa"])
        changed = {file.sp: postfix.values[".cfa"]}
        for name in self.expressions.keys() & file.by_dwarf_number:
            with suppress(LookupError):
                changed[name] = postfix.value_of(self.expressions[name])
        # The outermost function has no return address. dump_syms says so with `.undef`, or by leaving it out.
        return_address = self.expressions.get(".ra", [".undef"])
        changed[file.pc] = 0 if return_address == [".undef"] else postfix.value_of(return_address)
        changed.pop(file.link or "", None)
        return changed


class _WindowsRule(NamedTuple):
    parameter_bytes: int
    saved_bytes: int
    local_bytes: int
    program: list[str]
    is_signal_frame: bool = False

    def caller(self, registers: Registers, word_at: WordAt) -> Registers:
        postfix = _Postfix({_CALLEE_PARAMETERS: 0} | registers, word_at, 32)
        if "@" in self.program:
            # The function has aligned its stack pointer, so only its frame pointer leads back.
            return_slot = registers["ebp"] + 4
        else:
            return_slot = registers["esp"] + postfix.values[_CALLEE_PARAMETERS] + self.saved_bytes + self.local_bytes
        postfix.values |= {".raSearch": return_slot, ".raSearchStart": return_slot, ".cbParams": self.parameter_bytes}
        postfix.values |= {".cbSavedRegs": self.saved_bytes, ".cbLocals": self.local_bytes}
        postfix.run(self.program)
        kept = {name: value for name, value in postfix.values.items() if name in registers}
        return kept | {_CALLEE_PARAMETERS: self.parameter_bytes}


def rule_at(index: Index, address: int, file: RegisterFile) -> FrameRule | None:
    return _windows_rule(index, address) or _cfi_rule(index, address, file)


def _cfi_rule(index: Index, address: int, file: RegisterFile) -> _CfiRule | None:
    if not (record := index.records[b"STACK CFI INIT"].holding(address)):
        return None
    lines = index.lines_from(record.rest)
    words = next(lines).split()
    for line in takewhile(lambda line: re.match(r"STACK CFI [0-9a-f]", line), lines):
        _, _, start, *changes = line.split()
        words += changes if int(start, 16) <= address else []
    aliases = _ARM64_ALIASES if file.link == "x30" else {}
    expressions: dict[str, list[str]] = {}
    expression: list[str] = []
    for word in words:
        name = word.strip("$:")
        if word.endswith(":"):
            expression = expressions[aliases.get(name, name)] = []
        else:
            expression.append(aliases.get(name, name))
    return _CfiRule(file, expressions)


def _windows_rule(index: Index, address: int) -> _WindowsRule | None:
    record = index.records[b"STACK WIN 4"].holding(address) or index.records[b"STACK WIN 0"].holding(address)
    if not record:
        return None
    _, _, parameters, saved, local, _, has_program, *program = index.line_at(record.rest).replace("=", "= ").split()
    if has_program == "0":
        saves_frame_pointer = program == ["1"]
        program = "$ebp $esp .cbCalleeParams + .cbSavedRegs + 8 - ^ =".split() if saves_frame_pointer else []
        program += "$eip .raSearch ^ = $esp .raSearch 4 + =".split()
    return _WindowsRule(int(parameters, 16), int(saved, 16), int(local, 16), program)
