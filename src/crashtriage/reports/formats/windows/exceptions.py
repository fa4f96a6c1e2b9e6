"""Turns a Windows exception into a signal and a statement, for every reader that meets one."""

from crashtriage import signals
from crashtriage.model import Access, AccessKind, Line
from crashtriage.reports.formats.reader import Reader
from crashtriage.reports.formats.windows import codes

_ACCESS_KINDS: dict[str, AccessKind] = {"read": "read", "writ": "write", "exec": "execute", "data": "execute"}
_PROCESSOR_FAULTS = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE")


def _without_family(name: str) -> str:
    return name.upper().replace(" ", "_").removeprefix("EXCEPTION_").removeprefix("STATUS_")


_CODES = {_without_family(status.name): code for code, status in codes.STATUSES.items()} | {
    "PRIVILEGED_INSTRUCTION": 0xC0000096,
    "INTEGER_DIVIDE_BY_ZERO": 0xC0000094,
}


def code_of(text: str) -> int | None:
    """From a name such as `STATUS_ACCESS_VIOLATION` or `access violation`, from hex, or from decimal of either sign."""
    if text.removeprefix("-").isdecimal() and len(text) > 8:
        return int(text) % (1 << 32)
    try:
        # A 64-bit parent may have extended the sign.
        return int(text, 16) % (1 << 32)
    except ValueError:
        return _CODES.get(_without_family(text))


def signal_for(code: int | None) -> str | None:
    """The signal that the same fault raises elsewhere."""
    return None if code is None else codes.status_of(code).signal


def is_processor_fault(code: int) -> bool:
    """Programs raise and catch other exceptions all the time, so a debugger's first sight of one is no crash."""
    return signal_for(code) in _PROCESSOR_FAULTS


def set_exception(reader: Reader, line: Line, code: int) -> None:
    status = codes.status_of(code)
    reader.crash.signal = signals.signal_at(line, status.signal)
    reader.add_statement(line, codes.statement_of(code), is_message=status.is_message)
    reader.is_crash = True


def set_access(reader: Reader, verb: str, address: int | None) -> None:
    """`verb` is such as `reading`, `Write` or `data execution prevention`."""
    crash = reader.crash
    if crash.signal.name in ("SIGSEGV", "SIGBUS"):
        crash.signal.fault_address = address
        if kind := _ACCESS_KINDS.get(verb[:4].lower()):
            crash.access = Access(kind)


def set_fail_fast_reason(reader: Reader, line: Line, number: int) -> None:
    if reason := codes.FAIL_FAST_REASONS.get(number):
        reader.add_statement(line, reason)
