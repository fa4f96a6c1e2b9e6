"""Follows a command and all that it starts with ptrace, and stops a process just before a signal ends it."""

import os
import signal
import time

from crashtriage import signals
from crashtriage.dumps.linux.records import SignalInfo
from crashtriage.dumps.process import HandledFault, StoppedProcess
from crashtriage.model.registers import REGISTER_FILES
from crashtriage.running import launch, processes, ptrace
from crashtriage.running.stopping import look_at
from crashtriage.running.witness import Sighting, Witness

_DUMPING = frozenset(number for number in range(1, 32) if signals.name_of(number) in signals.DUMPING)
_SETTLING_SECONDS = 0.1
_SMALL_STACK_BYTES = 1 << 16


class Tracer:
    """SIGCHLD must be blocked in every thread."""

    def __init__(self, root: int, witness: Witness, *, is_root_traced: bool) -> None:
        self._root = root
        self._witness = witness
        self._status: int | None = None
        # By thread, the last fault that was passed on to a handler.
        self._handled: dict[int, HandledFault] = {}
        # Several threads of one process can fault at once.
        self._seen: set[int] = set()
        self._is_root_traced = is_root_traced
        self._is_root_stopped = False

    def wait(self, seconds: float | None, *, follows_stops: bool = True) -> int | None:
        """The root's exit code, negative for a signal. None if its time was up."""
        deadline = None if seconds is None else time.monotonic() + seconds
        while self._status is None:
            if not (event := self._next_event(deadline)):
                return None
            self._handle(*event)
            if self._is_root_stopped and follows_stops:
                self._stop_with_the_root()
        return self._status

    def _next_event(self, deadline: float | None) -> tuple[int, int] | None:
        # A root that is not traced tells of its stops only if asked.
        flags = ptrace.WAIT_FOR_ALL | os.WUNTRACED
        if deadline is None:
            return os.waitpid(-1, flags)
        while (left := deadline - time.monotonic()) > 0:
            tid, status = os.waitpid(-1, flags | os.WNOHANG)
            if tid:
                return tid, status
            signal.sigtimedwait([signal.SIGCHLD], min(left, 3600))
        return None

    def _handle(self, tid: int, status: int) -> None:
        if not os.WIFSTOPPED(status):
            self._on_end(tid, os.waitstatus_to_exitcode(status))
            return
        number, event = os.WSTOPSIG(status), status >> 16
        is_untraced = tid == self._root and not self._is_root_traced
        is_job_control = is_untraced or (event == ptrace.EVENT_STOP and number != signal.SIGTRAP)
        if is_job_control:
            ptrace.leave_stopped(tid)
            self._is_root_stopped |= tid == self._root
        elif event == ptrace.EVENT_EXEC:
            self._on_exec(tid)
        elif event:
            if event == ptrace.EVENT_EXIT and tid in self._handled:
                self._on_exit_after_fault(tid)
            ptrace.resume(tid)
        else:
            if number in _DUMPING:
                self._on_dumping_signal(tid, number)
            elif ptrace.was_interrupted(tid) and _is_ignored(tid, number):
                ptrace.undo_interruption(tid)
            ptrace.resume(tid, number)

    def _on_end(self, tid: int, code: int) -> None:
        self._handled.pop(tid, None)
        self._seen.discard(tid)
        self._witness.note_end(tid, code)
        if tid == self._root:
            self._status = code

    def _on_exec(self, pid: int) -> None:
        program = processes.program_of(pid)
        self._witness.note_start(pid)
        if processes.lacks_its_rights(program):
            self._witness.warn("not-setuid", f"{program} is setuid, which does not take effect under ptrace")
        if processes.checks_for_leaks(pid, program):
            self._is_root_traced &= pid != self._root
            self._witness.note_unwatched(pid, program)
            ptrace.detach(pid)
        else:
            ptrace.resume(pid)

    def _stop_with_the_root(self) -> None:
        """The shell waits for us, so Ctrl-Z has to stop us too: but last, since no traced process moves without us."""
        self.wait(_SETTLING_SECONDS, follows_stops=False)
        self._is_root_stopped = False
        is_still_stopped = processes.status_of(self._root).get("State", "").startswith(("t", "T"))
        if is_still_stopped and launch.has_terminal():
            os.kill(os.getpid(), signal.SIGSTOP)

    def _on_dumping_signal(self, tid: int, number: int) -> None:
        status, state = processes.status_of(tid), ptrace.state_of(tid)
        if not status or not state or processes.is_in_mask(status, "SigIgn", number):
            return
        info, file = ptrace.signal_of(tid, state.arch), REGISTER_FILES[state.arch]
        if not processes.is_in_mask(status, "SigCgt", number):
            pid = int(status["Tgid"])
            others = [other for other in processes.threads_of(pid) if other != tid]
            self._tell_of(self._look(pid, [tid, *others], info))
        elif not info.signal.was_sent:
            self._handled[tid] = HandledFault(info.signal, state.registers[file.pc], state.registers[file.sp])
            ptrace.stop_at_exit(tid)

    def _on_exit_after_fault(self, tid: int) -> None:
        """Many a crash handler ends with _exit. But a JVM takes faults all the time, and returns from its handler."""
        status, state = processes.status_of(tid), ptrace.state_of(tid)
        if not status or not state or not _may_be_in_handler(state, self._handled[tid]):
            return
        sighting = self._look(int(status["Tgid"]), [tid], None)
        self._tell_of(sighting if sighting and sighting.crash.faulting_index else None)

    def _tell_of(self, sighting: Sighting | None) -> None:
        if sighting:
            self._seen.add(sighting.crash.process.pid or 0)
            self._witness.testify(sighting)

    def _look(self, pid: int, tids: list[int], info: SignalInfo | None) -> Sighting | None:
        """The first thread is the one that has faulted."""

        def describe(process: StoppedProcess) -> None:
            process.handled_fault = self._handled.get(tids[0])
            if info:
                info.describe_in(process.crash)
                process.sender = info.sender

        return None if pid in self._seen else look_at(self._witness, pid, tids, describe)


def _is_ignored(tid: int, number: int) -> bool:
    status = processes.status_of(tid)
    is_by_default = number in (signal.SIGCHLD, signal.SIGURG, signal.SIGWINCH)
    return processes.is_in_mask(status, "SigIgn", number) or (
        is_by_default and not processes.is_in_mask(status, "SigCgt", number)
    )


def _may_be_in_handler(state: ptrace.ThreadState, fault: HandledFault) -> bool:
    """A handler runs deeper in the stack than the fault was, or on another stack."""
    return not 0 <= state.registers[REGISTER_FILES[state.arch].sp] - fault.sp < _SMALL_STACK_BYTES
