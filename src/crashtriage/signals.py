"""Linux's signal numbers, codes and descriptions (asm-generic/signal.h, asm-generic/siginfo.h, strsignal)."""

from crashtriage.model import Line, Signal

NAMES = {
    4: "SIGILL", 5: "SIGTRAP", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE", 9: "SIGKILL", 11: "SIGSEGV", 13: "SIGPIPE",
    16: "SIGSTKFLT", 31: "SIGSYS",
}  # fmt: skip
FATAL = frozenset(NAMES.values()) - {"SIGPIPE"}
_FROM_OUTSIDE = {3: "SIGQUIT", 24: "SIGXCPU", 25: "SIGXFSZ"}
# Those that end a process with a core.
DUMPING = (FATAL - {"SIGKILL", "SIGSTKFLT"}) | set(_FROM_OUTSIDE.values())

DESCRIPTIONS = {
    "segmentation fault": "SIGSEGV", "illegal instruction": "SIGILL", "illegal hardware instruction": "SIGILL",
    "bus error": "SIGBUS", "aborted": "SIGABRT", "abort trap": "SIGABRT", "abort": "SIGABRT",
    "iot instruction": "SIGABRT", "floating point exception": "SIGFPE", "floating-point exception": "SIGFPE",
    "trace/breakpoint trap": "SIGTRAP", "trace/bpt trap": "SIGTRAP", "trace trap": "SIGTRAP",
    "bad system call": "SIGSYS", "killed": "SIGKILL",
}  # fmt: skip
# A pattern for any of them.
DESCRIPTION = "(?i:" + "|".join(DESCRIPTIONS) + ")"

_SENDERS = {0: "SI_USER", -1: "SI_QUEUE", -2: "SI_TIMER", -6: "SI_TKILL", 128: "SI_KERNEL"}
_FAULTS = {
    "SIGILL": "ILL_ILLOPC ILL_ILLOPN ILL_ILLADR ILL_ILLTRP ILL_PRVOPC ILL_PRVREG ILL_COPROC ILL_BADSTK",
    "SIGTRAP": "TRAP_BRKPT TRAP_TRACE TRAP_BRANCH TRAP_HWBKPT",
    "SIGBUS": "BUS_ADRALN BUS_ADRERR BUS_OBJERR BUS_MCEERR_AR BUS_MCEERR_AO",
    "SIGFPE": "FPE_INTDIV FPE_INTOVF FPE_FLTDIV FPE_FLTOVF FPE_FLTUND FPE_FLTRES FPE_FLTINV FPE_FLTSUB",
    "SIGSEGV": "SEGV_MAPERR SEGV_ACCERR SEGV_BNDERR SEGV_PKUERR SEGV_ACCADI SEGV_ADIDERR SEGV_ADIPERR SEGV_MTEAERR "
    "SEGV_MTESERR",
    "SIGSYS": "SYS_SECCOMP",
}


def name_of(number: int) -> str | None:
    """None for a signal that never tells of a crash."""
    return NAMES.get(number) or _FROM_OUTSIDE.get(number)


def code_name(signal: str | None, number: int) -> str | None:
    """The name of an si_code. A fault's depends on the signal."""
    faults = dict(enumerate(_FAULTS.get(signal or "", "").split(), start=1))
    return faults.get(number) or _SENDERS.get(number)


def signal_at(line: Line | None, name: str | None, code: str | None = None, address: int | None = None) -> Signal:
    """The signal that a line states, less any address that cannot be a fault's."""
    signal = Signal(name, code, address, line.number if line else None)
    if signal.was_sent or name == "SIGABRT":
        # The sender's pid shares its place in siginfo with the address, and many reporters print it as one.
        signal.fault_address = None
    return signal
