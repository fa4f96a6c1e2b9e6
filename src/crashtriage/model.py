"""What is known about a crash. Every stage fills or reads these classes; None always means "not known"."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Confidence = Literal["confirmed", "likely", "possible"]
SymbolState = Literal["report", "dwarf", "symtab", "not-found", "build-id-mismatch", "stripped", "unreadable"]
InstructionKind = Literal["baseline", "extension", "system", "trap", "undecoded"]
AccessKind = Literal["read", "write", "execute"]
Reach = Literal["at-load", "no-guard-seen", "guarded"]
# What Frame.offset counts from: the ELF's own addresses, the same as debuggerd misprints them, the start of the
# file, or the start of its executable mapping.
OffsetBase = Literal["elf", "android", "file", "mapping"]

DEEPEST_SIGNAL_HANDLER = 24
_SIGNAL_TRAMPOLINES = frozenset(
    {"<signal handler called>", "__restore_rt", "__restore", "_sigtramp", "__kernel_rt_sigreturn", "__kernel_sigreturn"}
)


@dataclass(slots=True)
class Line:
    """One line of the input without its log prefix, and what that prefix said."""

    number: int | None
    text: str
    pid: int | None = None
    tid: int | None = None
    tag: str | None = None
    priority: str | None = None
    time: str | None = None
    quoted: bool = False


@dataclass(slots=True)
class Source:
    path: str
    member: str | None = None
    first_line: int | None = None
    last_line: int | None = None

    @property
    def name(self) -> str:
        return f"{self.path}!{self.member}" if self.member else self.path


@dataclass(slots=True)
class Device:
    fingerprint: str | None = None
    os_version: str | None = None
    cpu: str | None = None


@dataclass(slots=True)
class Process:
    name: str | None = None
    pid: int | None = None
    tid: int | None = None
    thread: str | None = None


@dataclass(slots=True)
class Signal:
    name: str | None = None
    code: str | None = None
    fault_address: int | None = None
    report_line: int | None = None

    @property
    def is_abort(self) -> bool:
        """Before Android 4.4, bionic's abort() and Dalvik's ended by writing to these addresses."""
        return self.name == "SIGABRT" or self.fault_address in (0xDEADBAAD, 0xDEADD00D)

    @property
    def was_sent(self) -> bool:
        """A process raised it, so no instruction faulted. SI_KERNEL is x86's general protection fault."""
        return self.code is not None and self.code.startswith("SI_") and self.code != "SI_KERNEL"


class Location(NamedTuple):
    function: str | None
    file: str | None
    line: int | None


@dataclass(slots=True)
class Frame:
    """One frame that the report prints. `function`, `file` and `line` are of the function that holds the pc."""

    number: int | None = None
    pc: int | None = None
    elf_address: int | None = None
    module: str | None = None
    path: str | None = None
    build_id: str | None = None
    function: str | None = None
    file: str | None = None
    line: int | None = None
    inlines: tuple[Location, ...] = ()
    symbols: SymbolState = "not-found"
    symbols_note: str | None = None
    offset: int | None = None
    offset_base: OffsetBase = "elf"
    container_offset: int | None = None
    function_offset: int | None = None
    arguments: str | None = None
    is_runtime: bool = False
    is_trampoline: bool = False
    report_line: int | None = None

    @property
    def returns_from_signal(self) -> bool:
        """The frames above it are a signal handler's, and the one below it was interrupted at its exact pc."""
        return self.is_trampoline or self.function in _SIGNAL_TRAMPOLINES

    @property
    def innermost(self) -> Location:
        """The source of the instruction itself, which is inside the inlines where there are any."""
        return self.inlines[0] if self.inlines else Location(self.function, self.file, self.line)


class Stack(NamedTuple):
    role: str
    frames: list[Frame]


class Mapping(NamedTuple):
    """A range of the address space; `end` is exclusive."""

    start: int
    end: int
    permissions: str | None
    offset: int | None
    name: str
    report_line: int | None = None


class Code(NamedTuple):
    """Bytes that the report shows around the pc, which is at `data[pc_index]`."""

    data: bytes
    pc_index: int
    report_line: int | None


@dataclass(slots=True)
class Instruction:
    text: str
    bytes: bytes | None = None
    kind: InstructionKind = "undecoded"
    extension: str | None = None
    origin: Literal["report", "binary"] = "report"
    address: int | None = None
    module: str | None = None
    function: str | None = None
    calls: str | None = None
    at_pc: bool = False
    report_line: int | None = None

    @property
    def mnemonic(self) -> str:
        return self.text.partition(" ")[0]


@dataclass(slots=True)
class Access:
    kind: AccessKind
    size: int | None = None
    base: str | None = None
    offset: int | None = None
    address: int | None = None
    alignment: int | None = None
    base_from: str | None = None


class Cpu(NamedTuple):
    """What a CPU has, and what it may have. It lacks every other extension."""

    name: str
    family: str
    has: frozenset[str]
    may_have: frozenset[str] = frozenset()
    report_line: int | None = None

    def supports(self, extension: str) -> bool | None:
        return True if extension in self.has else None if extension in self.may_have else False


class Evidence(NamedTuple):
    text: str
    line: int | None = None


@dataclass(slots=True)
class Verdict:
    cause: str = "unknown"
    confidence: Confidence = "possible"
    summary: str = ""
    evidence: list[Evidence] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    link: str | None = None


class Signature(NamedTuple):
    version: int
    id: str
    frames: tuple[str, ...]


_UNSIGNED = Signature(0, "", ())


class Notice(NamedTuple):
    """A warning: something that cost a fact, or that makes one doubtful."""

    code: str
    text: str


class SourceLine(NamedTuple):
    number: int
    text: str
    is_blamed: bool


@dataclass(slots=True)
class Crash:
    source: Source
    format: str
    arch: str | None = None
    timestamp: str | None = None
    device: Device = field(default_factory=Device)
    process: Process = field(default_factory=Process)
    signal: Signal = field(default_factory=Signal)
    message: str | None = None
    registers: dict[str, int] = field(default_factory=dict)
    frames: list[Frame] = field(default_factory=list)
    frames_omitted: int = 0
    stacks: list[Stack] = field(default_factory=list)
    callers_are_return_addresses: bool = False
    # What the report itself says about the death, the message among it; then what was logged just before.
    statements: list[Line] = field(default_factory=list)
    log: list[Line] = field(default_factory=list)
    mappings: list[Mapping] = field(default_factory=list)
    code: Code | None = None
    cpu_listing: list[Line] = field(default_factory=list)
    java_frames: list[str] = field(default_factory=list)

    instruction: Instruction | None = None
    disassembly: list[Instruction] = field(default_factory=list)
    access: Access | None = None
    candidates: list[Instruction] = field(default_factory=list)
    cpu: Cpu | None = None
    same_page_offset: int = 0

    blame: int | None = None
    java_caller: str | None = None
    source_lines: list[SourceLine] = field(default_factory=list)
    # The path of the file that those lines are from, under the source root.
    source_file: str | None = None
    signature: Signature = _UNSIGNED
    verdict: Verdict = field(default_factory=Verdict)
    alternatives: list[Verdict] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    # Read back from our own JSON, so its verdict stands as it was given.
    is_stored: bool = False

    @property
    def blamed_frame(self) -> Frame | None:
        return None if self.blame is None else self.frames[self.blame]

    @property
    def faulting_frame(self) -> Frame | None:
        """The frame that took the signal: the first, or the one that a signal handler interrupted."""
        for index, frame in enumerate(self.frames[:-1][:DEEPEST_SIGNAL_HANDLER]):
            if frame.returns_from_signal:
                return self.frames[index + 1]
        return self.frames[0] if self.frames and not self.frames[0].number else None

    @property
    def pc(self) -> int | None:
        return self.register("pc", "rip", "eip")

    @property
    def sp(self) -> int | None:
        return self.register("sp", "rsp", "esp")

    def register(self, *names: str) -> int | None:
        return next((self.registers[name] for name in names if name in self.registers), None)

    def untagged(self, address: int) -> int:
        """AArch64 ignores an address's top byte, and Android's allocator keeps a tag there."""
        return address & (1 << 56) - 1 if self.arch == "arm64" else address

    def mapping_at(self, address: int) -> Mapping | None:
        address = self.untagged(address)
        return next((mapping for mapping in self.mappings if mapping.start <= address < mapping.end), None)

    def warn(self, code: str, text: str) -> None:
        if Notice(code, text) not in self.warnings:
            self.warnings.append(Notice(code, text))


@dataclass(slots=True)
class Group:
    """The crashes of one bug. `function` and `summary` are its first member's."""

    signature: str
    function: str | None
    summary: str
    count: int = 0
    sources: list[str] = field(default_factory=list)
    traits: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    shared: list[str] = field(default_factory=list)

    @property
    def cause(self) -> str:
        return self.seen("cause")[0]

    def seen(self, trait: str) -> list[str]:
        """The values that a trait has among the members, commonest first."""
        counts = self.traits[trait]
        return sorted(counts, key=lambda value: (-counts[value], value))


class AuditFinding(NamedTuple):
    """The instructions of one extension in one function that are reached in one way."""

    extension: str
    reach: Reach
    function: str | None
    addresses: list[int]
    example: str


class LibraryAudit(NamedTuple):
    path: str
    arch: str
    build_id: str | None
    findings: list[AuditFinding]
    warnings: list[Notice]


def base_name(path: str) -> str:
    """The last part of a path from any system."""
    return path.rpartition("/")[2].rpartition("\\")[2]
