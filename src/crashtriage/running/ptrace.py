"""The few requests of ptrace(2) that `run` makes."""

import ctypes
import errno
import os
from typing import NamedTuple

from crashtriage.dumps.linux import records
from crashtriage.model.registers import REGISTER_FILES, Registers

# Waits for threads as well as for processes.
WAIT_FOR_ALL = 0x40000000
EVENT_EXEC, EVENT_EXIT, EVENT_STOP = 4, 6, 128
_CONTINUE, _DETACH, _SET_OPTIONS, _GET_SIGINFO, _GET_REGISTERS = 7, 17, 0x4200, 0x4202, 0x4204
_SEIZE, _INTERRUPT, _LISTEN = 0x4206, 0x4207, 0x4208
# fork, vfork, clone and exec
_FOLLOW_CHILDREN, _STOP_AT_EXIT = 0x1E, 1 << EVENT_EXIT
_PEEK_REGISTER, _POKE_REGISTER, _RAX_OFFSET, _SYSTEM_CALL_OFFSET, _RESTART_UNLESS_HANDLED = 3, 6, 80, 120, -514
_IS_X86_64 = os.uname().machine == "x86_64" and ctypes.sizeof(ctypes.c_void_p) == 8
_GENERAL_REGISTERS = 1
_LARGEST_RECORD = 512
# A 64-bit kernel runs 32-bit programs too, and the size of their registers tells which this is.
_ARCHITECTURES = {len(order) * REGISTER_FILES[arch].word_size: arch for arch, order in records.REGISTER_ORDERS.items()}

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = (ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)
_libc.ptrace.restype = ctypes.c_long


class ThreadState(NamedTuple):
    arch: str
    registers: Registers


def _request(request: int, tid: int, address: int = 0, data: int = 0) -> bool:
    """A thread can be killed at any moment, so no request is sure to succeed."""
    return bool(_libc.ptrace(request, tid, address, data) == 0)


def seize(tid: int) -> str | None:
    """Begins to trace a thread and all that it starts. Gives the reason if that is refused."""
    return None if _request(_SEIZE, tid, data=_FOLLOW_CHILDREN) else os.strerror(ctypes.get_errno())


def resume(tid: int, signal: int = 0) -> None:
    _request(_CONTINUE, tid, data=signal)


def leave_stopped(tid: int) -> None:
    """For a stop by job control, which only SIGCONT may end."""
    _request(_LISTEN, tid)


def detach(tid: int) -> None:
    _request(_DETACH, tid)


def interrupt(tid: int) -> bool:
    return _request(_INTERRUPT, tid)


def stop_at_exit(tid: int) -> None:
    _request(_SET_OPTIONS, tid, data=_FOLLOW_CHILDREN | _STOP_AT_EXIT)


def undo_interruption(tid: int) -> None:
    """An ignored signal wakes only a traced thread, and epoll_wait then fails. This has the kernel call it again."""
    _request(_POKE_REGISTER, tid, _RAX_OFFSET, _RESTART_UNLESS_HANDLED % (1 << 64))


def was_interrupted(tid: int) -> bool:
    """Its system call is about to fail with EINTR. It is known only on x86-64."""
    if not _IS_X86_64 or _libc.ptrace(_PEEK_REGISTER, tid, _RAX_OFFSET, 0) != -errno.EINTR:
        return False
    return bool(_libc.ptrace(_PEEK_REGISTER, tid, _SYSTEM_CALL_OFFSET, 0) >= 0)


def state_of(tid: int) -> ThreadState | None:
    """None unless the thread is stopped, and of an architecture that we know."""
    record = ctypes.create_string_buffer(_LARGEST_RECORD)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(record), _LARGEST_RECORD)
    if not _request(_GET_REGISTERS, tid, _GENERAL_REGISTERS, ctypes.addressof(vector)):
        return None
    arch = _ARCHITECTURES.get(vector[1])
    return ThreadState(arch, records.registers_in(record.raw, arch)) if arch else None


def signal_of(tid: int, arch: str) -> records.SignalInfo:
    """The one that the thread is stopped for. The record has our own word size, whatever the thread's is."""
    record = ctypes.create_string_buffer(records.SIGINFO_BYTES)
    _request(_GET_SIGINFO, tid, data=ctypes.addressof(record))
    return records.signal_in(record.raw, "x86_64" if ctypes.sizeof(ctypes.c_void_p) == 8 else arch)
