"""Turns a minidump's exception into a signal. Each system fills the record in its own way."""

from typing import NamedTuple

from crashtriage import signals
from crashtriage.integers import signed
from crashtriage.model import Access, AccessKind, Crash, Line, Signal
from crashtriage.reports.formats.windows import codes

# What Breakpad, Crashpad on Windows and Crashpad on macOS write for a dump that the program has asked for.
_ON_REQUEST = (0, 0xFFFFFFFF, 0x0517A7ED, 0x43507378)
_ACCESS_KINDS: dict[int, AccessKind] = {0: "read", 1: "write", 8: "execute"}
_NS_EXCEPTION = 0x43506E78
_MACH_SIGNALS = {1: "SIGSEGV", 2: "SIGILL", 3: "SIGFPE", 6: "SIGTRAP"} | dict.fromkeys(
    (5, 10, _NS_EXCEPTION), "SIGABRT"
)
_BSD_SIGNALS = {4: "SIGILL", 5: "SIGTRAP", 6: "SIGABRT", 8: "SIGFPE", 10: "SIGBUS", 11: "SIGSEGV", 12: "SIGSYS"}
_MACH_REASONS = {11: "EXC_RESOURCE", 12: "EXC_GUARD", _NS_EXCEPTION: "Uncaught NSException"}
_MACH_BAD_ACCESS, _MACH_CRASH, _MACH_GENERAL_PROTECTION = 1, 10, 13


class ExceptionRecord(NamedTuple):
    code: int
    flags: int
    address: int
    parameters: list[int]


def describe(crash: Crash, record: ExceptionRecord) -> None:
    """Sets the signal and, for Windows and macOS, the message. The crash must have its platform."""
    if crash.facts.platform == "apple":
        _describe_mach(crash, record)
    elif record.code in _ON_REQUEST:
        return
    elif crash.facts.platform == "windows":
        _describe_windows(crash, record)
    else:
        name, code = signals.name_of(record.code), signed(record.flags, 32)
        # Old writers leave the code 0, which is also that of a signal from kill(). Only a fault has an address, though
        # they put the sender's pid in its place.
        crash.signal = signals.signal_at(None, name, signals.code_name(name, code) if code else None, record.address)


def _describe_mach(crash: Crash, record: ExceptionRecord) -> None:
    name = _MACH_SIGNALS.get(record.code)
    # Crashpad keeps the exception as it came among the parameters. That of a death by a signal has its number.
    if not name and len(record.parameters) > 1 and record.parameters[0] == _MACH_CRASH:
        name = _BSD_SIGNALS.get(record.parameters[1] >> 24 & 0xFF)
    has_address = record.code == _MACH_BAD_ACCESS and record.flags != _MACH_GENERAL_PROTECTION
    crash.signal = Signal(name, None, record.address if has_address else None)
    if record.code in _MACH_REASONS or not (name or record.code in _ON_REQUEST):
        crash.add_message(_MACH_REASONS.get(record.code, f"Mach exception {record.code:#x}"))


def _describe_windows(crash: Crash, record: ExceptionRecord) -> None:
    status = codes.status_of(record.code)
    crash.signal = Signal(status.signal)
    crash.statements.append(Line(None, codes.statement_of(record.code)))
    crash.message = crash.statements[0].text if status.is_message else None
    first, second, *_ = (*record.parameters, None, None)
    if record.code in (codes.ACCESS_VIOLATION, codes.IN_PAGE_ERROR) and first is not None and second is not None:
        crash.signal.fault_address = second % (1 << crash.pointer_bits)
        crash.access = Access(_ACCESS_KINDS[first]) if first in _ACCESS_KINDS else None
    elif record.code == codes.FAIL_FAST and first in codes.FAIL_FAST_REASONS:
        crash.statements.append(Line(None, codes.FAIL_FAST_REASONS[first]))
