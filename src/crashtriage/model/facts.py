"""What a report says, in our terms and not in its tool's words. Readers fill these, and rules ask for them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from crashtriage.model.frames import Wait
from crashtriage.model.memory import Code
from crashtriage.model.reported import Line

Checker = Literal["asan", "hwasan", "msan", "tsan", "ubsan", "lsan", "libfuzzer", "valgrind"]
CpuException = Literal["bad-access", "bad-instruction", "breakpoint"]
# The systems whose signals do not mean what Linux's do.
System = Literal["apple", "bsd"]
# It was shutting down; collecting garbage; running no Python code at all; running none on the thread that crashed.
PythonState = Literal["finalizing", "collecting", "no-frames", "other-thread"]
Resource = Literal["address space", "data", "container"]
Snapshot = Literal["timeout", "requested"]
Printer = Literal["gdb", "lldb", "hotspot", "ctest"]
Platform = Literal["android", "linux", "apple", "windows", "bsd"]


class NullValue(NamedTuple):
    """An expression that a debugger was asked to print, and that is a null pointer."""

    expression: str
    report_line: int | None


class Said(NamedTuple):
    """A name or a phrase from the report, and the line that has it."""

    text: str
    line: Line


class Block(NamedTuple):
    """Where a checker places an address: `distance` bytes before, inside or after a block of `size` bytes."""

    side: str
    distance: int
    size: int
    # The variable, unless the block is on the heap.
    name: str | None
    line: Line


class Limit(NamedTuple):
    """A limit on the process's memory, by the name of its resource."""

    name: Resource
    size: int
    line: Line


@dataclass(slots=True, eq=False, repr=False)
class Facts:
    """None means that the report does not say so.

    A fact that is a Line is the first of `Crash.statements` that says it, which a rule can then quote as evidence.
    """

    # The tool that found the error.
    checker: Checker | None = None
    # What the CPU did or, under a checker, would have done. It stands in for the signal where none is named.
    cpu_exception: CpuException | None = None

    # A line in a program's own words that says no more than which signal killed it.
    signal_statement: Line | None = None
    # The pointer was null.
    null_pointer: Line | None = None
    # Nothing usable lies at the address.
    bad_address: Line | None = None
    # The address is not aligned as the instruction requires.
    misalignment: Line | None = None
    # A checker has found the stack to be used up.
    stack_overflow: Line | None = None
    # Where the address lies in relation to a heap block or a variable.
    nearest_block: Line | None = None
    # The statements that each offer a cause, likeliest first. A tool that checks memory tags may offer several.
    candidate_causes: tuple[str, ...] = ()

    # An uninitialized value was used.
    uninitialized_use: Line | None = None
    # Where that value was created. If it was on the stack, `origin_variable` may name the local variable.
    origin: Line | None = None
    is_origin_on_stack: bool = False
    origin_variable: str | None = None

    # UBSan has found undefined behaviour.
    undefined_behavior: Line | None = None
    # The kernel has killed the process to free memory.
    oom_kill: Line | None = None
    # The checker's simulated CPU does not know the instruction; the real CPU never saw it.
    unsimulated_instruction: Line | None = None
    # What an LLVM tool was working on when it crashed.
    llvm_activity: Line | None = None
    # The process that was killed was a compiler or a linker.
    killed_compiler: Line | None = None

    # None also for Linux, which is assumed where nothing shows the system.
    system: System | None = None
    null_values: tuple[NullValue, ...] = ()

    # Where the program ran. Unlike `system` it may rest on a path alone, so it chooses advice but never a cause.
    platform: Platform = "linux"
    # The debugger, the VM or the test runner that printed the report.
    printer: Printer | None = None

    # The rest is from the text around the report too, so these lines need not be among the statements.
    # What an uncaught exception said.
    exception_text: Said | None = None
    # The function of JNI that was misused, and the Java method that the native code ran for.
    jni_function: Said | None = None
    jni_caller: Said | None = None
    raced_variable: Said | None = None
    block: Block | None = None
    # The size of the allocation that failed, as printed.
    requested_bytes: Said | None = None
    memory_limits: tuple[Limit, ...] = ()
    free_bytes: int | None = None
    # The last model, database or archive that the log names before a SIGBUS.
    data_file: Said | None = None
    # The program's own list of CPU features, each with whether it is on.
    listed_features: tuple[tuple[tuple[str, bool], ...], Line] | None = None
    # Pages are 16 KB; a disk was full; it ran in a container; under an emulator; in a child that was forked.
    large_pages: Line | None = None
    no_space: Line | None = None
    container: Line | None = None
    emulator: Line | None = None
    forked: Line | None = None
    # The compiler's flag for a newer CPU, in a build command that was pasted.
    cpu_flag: Said | None = None
    # The system call that seccomp refused, as `arm64 system call 291`.
    refused_call: Said | None = None
    # The text names a device's memory, such as /dev/mem.
    device_memory: Line | None = None
    # The system would not let a thread be started, as opposed to having no room for one.
    thread_forbidden: Line | None = None
    # The text names musl or Alpine.
    musl: Line | None = None
    # The libraries that a listing beside the report shows the program to be linked to.
    linked_files: tuple[str, ...] = ()
    # An OpenMP runtime has found another copy of itself.
    second_openmp: Line | None = None

    is_python: bool = False
    # What the interpreter was doing, if its stack does not show that.
    python_state: PythonState | None = None
    # The native modules that it had loaded, other than its own.
    extension_modules: tuple[str, ...] = ()

    # We have read the stopped process ourselves, so no debugger could add to what is known.
    is_from_memory: bool = False
    # `run` has printed words alone to go by, so to advise `run` would lead nowhere.
    was_run_by_us: bool = False
    # It had not crashed: its time was up, or someone else has stopped it or asked for a dump.
    snapshot: Snapshot | None = None
    thread_count: int = 0
    waits: tuple[Wait, ...] = ()
    # The size of the frame that faulted, where an unwind table has given it.
    frame_bytes: int | None = None


def candidate_role(role: str, rank: int) -> str:
    """The role of a stack that belongs to the candidate cause of this rank: `freed`, `freed-2` and so on."""
    return role if rank <= 1 else f"{role}-{rank}"


class GuestCode(NamedTuple):
    """An instruction that a binary translator could not run. `arch` is the guest's, and not the report's."""

    arch: str
    code: Code


class CpuWarning(NamedTuple):
    """A program's own word that the CPU lacks what it needs. `features` are as printed, and there may be none."""

    line: Line
    features: tuple[str, ...]


class LogFacts(NamedTuple):
    """What the process logged just before it died. A log proves less than a report, since it may be a coincidence."""

    # The last lines that may be about an error, and those that are plainly fatal. Both are newest first.
    errors: tuple[Line, ...] = ()
    fatal_errors: tuple[Line, ...] = ()
    failed_allocation: Line | None = None
    guest_code: GuestCode | None = None
    cpu_warning: CpuWarning | None = None
    # The program's own words on an assertion that failed, in any form, and on any other error that it calls fatal.
    failed_check: Line | None = None
    own_fatal_error: Line | None = None
