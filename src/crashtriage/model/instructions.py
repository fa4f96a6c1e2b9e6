"""Instructions, the memory that they touch, and the CPUs that run them."""

# Instruction has a field named `bytes`, which would hide the type from its own annotation.
from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# Every core runs it; it needs an extension; only the kernel may run it; it stops the program on purpose; unknown.
InstructionKind = Literal["baseline", "extension", "system", "trap", "undecoded"]
AccessKind = Literal["read", "write", "execute"]
SystemRegister = Literal["id", "timer"]


@dataclass(slots=True)
class Instruction:
    """One machine instruction."""

    text: str
    # In memory order. None where the report shows only a debugger's text.
    bytes: bytes | None = None
    kind: InstructionKind = "undecoded"
    # LLVM's name for the target feature that it needs. None unless `kind` is "extension".
    extension: str | None = None
    origin: Literal["report", "binary"] = "report"
    address: int | None = None
    # These two are set only for one of `Crash.candidates`.
    module: str | None = None
    function: str | None = None
    # The name of the function that it calls.
    calls: str | None = None
    at_pc: bool = False
    report_line: int | None = None

    # The kind of register that a system instruction reads.
    system_register: SystemRegister | None = field(default=None, repr=False, compare=False)
    # For a trap from -fsanitize-trap, clang's number for the check that failed.
    ubsan_check: int | None = field(default=None, repr=False, compare=False)

    @property
    def mnemonic(self) -> str:
        return self.text.partition(" ")[0]


@dataclass(slots=True)
class Access:
    """The memory access that faulted. A report may give only `kind`; the rest comes from the instruction."""

    kind: AccessKind
    # In bytes.
    size: int | None = None
    # The register that holds the pointer. None for an absolute address, or where the instruction is not known.
    base: str | None = None
    # What is added to `base`. None if that takes an index register whose value is not known.
    offset: int | None = None
    # `base` plus `offset`. None where the report lacks the registers.
    address: int | None = None
    # What the address must be a multiple of. None if the instruction takes any address.
    alignment: int | None = None
    # The function that has just returned the value in `base`. None also if a branch may have checked that value.
    base_from: str | None = None


class Suspicion(NamedTuple):
    """Why the first of a crash's candidates stands out."""

    # It lies at the pc's offset within a page; in the function that the report names; or in start-up code.
    basis: Literal["page-offset", "function", "start-up"]
    # From an entry point to its function. Empty unless it can run as its library starts.
    way: list[str]
    # It is the very instruction, and not only one of several that are alike.
    is_exact: bool
    # The report shows that a library was being loaded. None if it has no stack to tell by.
    is_loading: bool | None = None


# The name of one of which a dump gives only the features.
UNNAMED_CPU = "its CPU"


class Cpu(NamedTuple):
    """What a CPU has, and what it may have. It lacks every other extension."""

    name: str
    # "arm", "arm64" or "x86".
    family: str
    has: frozenset[str]
    may_have: frozenset[str] = frozenset()
    # None unless the CPU was described beside the report.
    report_line: int | None = None

    @property
    def possible(self) -> frozenset[str]:
        return self.has | self.may_have

    def supports(self, extension: str) -> bool | None:
        """None if the extension is optional on this CPU, or nothing is known of it."""
        if extension in self.has:
            return True
        return None if extension in self.may_have else False
