"""What an x86 instruction does."""

import re

from crashtriage.isa.assignments import Assignment, Cell, Sum
from crashtriage.isa.operands import Address, Operand, Register
from crashtriage.isa.operation import STRAIGHT, Flow, Move, Operation
from crashtriage.isa.x86 import syntax
from crashtriage.isa.x86.assignments import address_of, assignments
from crashtriage.model import Access

_changes_flow = re.compile(r"j\w+|call\w?|ret\w?|loop\w*|ud[012]|int3|hlt")
_plain_target = re.compile(r"0x|\d$")
# These read their first operand, which any other instruction writes.
_ONLY_READ = r"cmp[bwlq]?$|test|bt[wlq]?$|push|call|jmp|i?div|i?mul|v?u?comis|fi?(?:ld|add|sub|mul|div|com)|v?ldmxcsr"
_NO_ACCESS = ("lea", "nop", "prefetch")
_KEEP_FLAGS = ("mov", "cmov", "lea", "set", "push", "pop", "cpuid")
_ALIGNED_MOVE = r"v?mov(?:ap[sd]|dqa|nt(?:p[sd]|dq))"
# SSE's arithmetic on whole vectors needs an aligned operand. Its AVX forms, which begin with `v`, do not.
_PACKED_SSE = r"(?!v|mov|lddqu|pcmp[ei]str|pinsr|pextr|pmov|cvt|push|pop)(?:p\w+|\w+p[sd])$"
_SUFFIX_BYTES = {"b": 1, "w": 2, "l": 4, "q": 8}
_CPUID_RESULTS = tuple(Register(f"e{letter}x", f"r{letter}x") for letter in "abcd")


class X86_64Operation(Operation):
    __slots__ = ("_operand_text",)

    bits = 64
    result_register = "rax"
    callee_saved = frozenset({"rbx", "rbp", "r12", "r13", "r14", "r15"})

    def __init__(self, text: str, address: int = 0, size: int = 0) -> None:
        super().__init__(text, address, size)
        self.mnemonic, self._operand_text = syntax.split(text)

    def _parse_operands(self) -> tuple[Operand, ...]:
        return syntax.parse_operands(self._operand_text)

    def flow(self) -> Flow:
        mnemonic = self.mnemonic
        if not _changes_flow.fullmatch(mnemonic):
            return STRAIGHT
        if mnemonic.startswith(("ret", "ud", "int3", "hlt")):
            return Flow(falls_through=False, is_return=mnemonic.startswith("ret"))
        is_call = mnemonic.startswith("call")
        # objdump prints a target in hex with no `0x`, which would read as decimal.
        target = self.last_immediate() if _plain_target.match(self._operand_text) else None
        slot = self.pc_relative_address() if target is None else None
        return Flow(not mnemonic.startswith("jmp"), is_call, is_jump=not is_call, target=target, slot=slot)

    def pc_relative_address(self) -> int | None:
        place = self.memory_operand()
        if place and place.base and place.base.name == "rip":
            return self.address + self.size + (place.displacement or 0)
        return None

    def move(self) -> Move:
        if self.mnemonic == "cpuid":
            return Move(_CPUID_RESULTS)
        if self.mnemonic.startswith(("cmp", "test", "push", "nop")):
            return Move()
        is_copy = self.mnemonic in ("mov", "movq", "movl") and len(self.operands) == 2
        return Move(self.operands[:1], self.operands[1] if is_copy else None)

    def assignments(self) -> list[Assignment]:
        return assignments(self)

    def destination(self) -> Sum | Cell | None:
        place = self.memory_operand()
        return Cell(address_of(self, place), self.bits // 8) if place else super().destination()

    def is_padding(self) -> bool:
        return self.mnemonic in ("nop", "int3")

    def accesses(self, registers: dict[str, int]) -> list[Access]:
        mnemonic = self.mnemonic
        if mnemonic.startswith(_NO_ACCESS):
            return []
        found = []
        for position, operand in enumerate(self.operands):
            if isinstance(operand, Address):
                is_write = position == 0 and not re.match(_ONLY_READ, mnemonic)
                size = operand.size or (self._att_size() if syntax.is_att(self._operand_text) else None)
                access = self._access("write" if is_write else "read", size, operand, registers)
                if re.match(_ALIGNED_MOVE, mnemonic) or (size == 16 and re.match(_PACKED_SSE, mnemonic)):
                    access.alignment = size
                found.append(access)
        if mnemonic.startswith(("push", "call")):
            stack_pointer, word = Register("rsp" if self.bits == 64 else "esp", "rsp"), self.bits // 8
            found.append(self._access("write", word, Address(stack_pointer, -word), registers))
        return found

    def _att_size(self) -> int | None:
        """AT&T's syntax leaves the size of an access to the mnemonic, or to the register beside it."""
        if widening := re.fullmatch(r"mov[sz](?P<from>[bwl])[wlq]", self.mnemonic):
            return _SUFFIX_BYTES[widening["from"]]
        widths = (syntax.width_of(operand) for operand in self.operands if isinstance(operand, Register))
        width = next(filter(None, widths), None)
        if not width or width < 16:
            return width or _SUFFIX_BYTES.get(self.mnemonic[-1:])
        if re.search(r"broadcast|insert|extr|insr|pmov|cvt", self.mnemonic):
            return None  # Only a part of the vector is in memory.
        if self.mnemonic.endswith(("ss", "movd")):
            return 4
        return 8 if self.mnemonic.endswith(("sd", "movq", "lps", "hps", "lpd", "hpd")) else width

    def sets_flags(self) -> bool:
        return not self.mnemonic.startswith(_KEEP_FLAGS)

    def copies_flags(self) -> bool:
        return self.mnemonic.startswith(("set", "cmov"))

    def ubsan_check(self) -> int | None:
        """clang's traps are `ud1 eax, [eax + N]`."""
        place = self.memory_operand() if self.mnemonic.startswith("ud1") else None
        if place and place.base and place.base.full_name == "rax" and not place.index_register:
            return place.displacement
        return None


class X86Operation(X86_64Operation):
    __slots__ = ()

    bits = 32
    callee_saved = frozenset({"rbx", "rbp", "rsi", "rdi"})
