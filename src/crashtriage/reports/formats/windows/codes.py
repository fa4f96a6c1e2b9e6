"""The codes with which Windows ends a process. Sources: ntstatus.h, minwinbase.h and winnt.h."""

from typing import NamedTuple


class Status(NamedTuple):
    name: str
    # What the same death is on a POSIX system. None if the program would exit there.
    signal: str | None
    # It gives a reason that the signal does not, and so counts as the crash's message.
    is_message: bool = True


ACCESS_VIOLATION = 0xC0000005
IN_PAGE_ERROR = 0xC0000006
BREAKPOINT = 0x80000003
STACK_OVERFLOW = 0xC00000FD
FAIL_FAST = 0xC0000409
CPP_EXCEPTION = 0xE06D7363
DOTNET_EXCEPTION = 0xE0434352
CHROMIUM_OUT_OF_MEMORY = 0xE0000008

STATUSES = {
    ACCESS_VIOLATION: Status("EXCEPTION_ACCESS_VIOLATION", "SIGSEGV", is_message=False),
    STACK_OVERFLOW: Status("EXCEPTION_STACK_OVERFLOW", "SIGSEGV"),
    IN_PAGE_ERROR: Status("EXCEPTION_IN_PAGE_ERROR", "SIGBUS"),
    0x80000002: Status("EXCEPTION_DATATYPE_MISALIGNMENT", "SIGBUS"),
    0xC000001D: Status("EXCEPTION_ILLEGAL_INSTRUCTION", "SIGILL", is_message=False),
    0xC0000096: Status("EXCEPTION_PRIV_INSTRUCTION", "SIGILL"),
    BREAKPOINT: Status("EXCEPTION_BREAKPOINT", "SIGTRAP", is_message=False),
    0xC0000094: Status("EXCEPTION_INT_DIVIDE_BY_ZERO", "SIGFPE"),
    0xC0000095: Status("EXCEPTION_INT_OVERFLOW", "SIGFPE"),
    0xC000008E: Status("EXCEPTION_FLT_DIVIDE_BY_ZERO", "SIGFPE"),
    0xC0000090: Status("EXCEPTION_FLT_INVALID_OPERATION", "SIGFPE"),
    0xC0000091: Status("EXCEPTION_FLT_OVERFLOW", "SIGFPE"),
    FAIL_FAST: Status("STATUS_STACK_BUFFER_OVERRUN", "SIGABRT", is_message=False),
    0xC0000602: Status("STATUS_FAIL_FAST_EXCEPTION", "SIGABRT", is_message=False),
    0x40000015: Status("STATUS_FATAL_APP_EXIT", "SIGABRT", is_message=False),
    0xC0000374: Status("STATUS_HEAP_CORRUPTION", "SIGABRT"),
    0xC0000417: Status("STATUS_INVALID_CRUNTIME_PARAMETER", "SIGABRT"),
    0xC0000420: Status("STATUS_ASSERTION_FAILURE", "SIGABRT"),
    CPP_EXCEPTION: Status("Unhandled C++ exception", "SIGABRT"),
    DOTNET_EXCEPTION: Status("Unhandled .NET exception", "SIGABRT"),
    0xC000027B: Status("STATUS_STOWED_EXCEPTION", "SIGABRT"),
    0xC000041D: Status("STATUS_FATAL_USER_CALLBACK_EXCEPTION", None, is_message=False),
    0xC0000017: Status("STATUS_NO_MEMORY", None),
    0xC000012D: Status("STATUS_COMMITMENT_LIMIT", None),
    CHROMIUM_OUT_OF_MEMORY: Status("Out of Memory", None),
    0xC000007B: Status("STATUS_INVALID_IMAGE_FORMAT", None),
    0xC0000135: Status("STATUS_DLL_NOT_FOUND", None),
    0xC0000138: Status("STATUS_ORDINAL_NOT_FOUND", None),
    0xC0000139: Status("STATUS_ENTRYPOINT_NOT_FOUND", None),
    0xC0000142: Status("STATUS_DLL_INIT_FAILED", None),
    0xC06D007E: Status("Delay-loaded module not found", None),
    0xC06D007F: Status("Delay-loaded procedure not found", None),
}

# The argument of __fastfail, which is all that tells the uses of FAIL_FAST apart.
FAIL_FAST_REASONS = {
    2: "FAST_FAIL_STACK_COOKIE_CHECK_FAILURE",
    3: "FAST_FAIL_CORRUPT_LIST_ENTRY",
    5: "FAST_FAIL_INVALID_ARG",
    7: "FAST_FAIL_FATAL_APP_EXIT",
    8: "FAST_FAIL_RANGE_CHECK_FAILURE",
    10: "FAST_FAIL_GUARD_ICALL_CHECK_FAILURE",
}


def status_of(code: int) -> Status:
    return STATUSES.get(code, Status("Exception", None))


def statement_of(code: int) -> str:
    """It is worded alike for all tools, so that one rule serves them and their reports can be merged."""
    return f"{status_of(code).name} ({code:#010x})"
