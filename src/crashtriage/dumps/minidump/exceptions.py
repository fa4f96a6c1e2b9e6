"""Turns a minidump's exception into a signal. Each system fills the record in its own way."""

from typing import NamedTuple

from crashtriage import signals
from crashtriage.integers import signed
from crashtriage.model import Access, AccessKind, Crash, Line, Signal
from crashtriage.reports.formats.windows import codes

# What Breakpad, Crashpad on Windows and Crashpad on macOS write for a dump that the program has asked for.
_ON_REQUEST = (0, 0xFFFFFFFF, 0x0517A7ED, 0x43507378)
_ACCESS_KINDS: dict[int, AccessKind] = {0: "read", 1: "write", 8: "execute"}
_MACH_SIGNALS = {1: "SIGSEGV", 2: "SIGILL", 3: "SIGFPE", 5: "SIGABRT", 6: "SIGTRAP", 10: "SIGABRT"}
_MACH_BAD_ACCESS, _MACH_GENERAL_PROTECTION = 1, 13


class ExceptionRecord(NamedTuple):
    code: int
    flags: int
    address: int
    parameters: list[int]


def describe(crash: Crash, record: ExceptionRecord) -> None:
    """Sets the signal and, for Windows, the statement. The crash must have its platform."""
    if record.code in _ON_REQUEST:
        return
    if crash.facts.platform == "windows":
        _describe_windows(crash, record)
    elif crash.facts.platform == "apple":
        has_address = record.code == _MACH_BAD_ACCESS and record.flags != _MACH_GENERAL_PROTECTION
        crash.signal = Signal(_MACH_SIGNALS.get(record.code), None, record.address if has_address else None)
    else:
        name, code = signals.name_of(record.code), signed(record.flags, 32)
        # Old writers leave the code 0, which is also that of a signal from kill(). Only a fault has an address, though
        # they put the sender's pid in its place.
        crash.signal = signals.signal_at(None, name, signals.code_name(name, code) if code else None, record.address)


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
