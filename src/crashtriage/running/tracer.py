"""Follows a command and all that it starts with ptrace, and stops a process just before a signal ends it."""

import os
import signal
import time
from contextlib import suppress

from crashtriage import signals
from crashtriage.dumps.linux.live import live_process
from crashtriage.dumps.linux.records import SignalInfo
from crashtriage.dumps.process import HandledFault
from crashtriage.model.frames import Thread
from crashtriage.model.registers import REGISTER_FILES
from crashtriage.running import hangs, processes, ptrace
from crashtriage.running.witness import Sighting, Witness

_DUMPING = frozenset(number for number in range(1, 32) if signals.name_of(number) in signals.DUMPING)
# How long a thread is given to stop. One that waits for a disk, or for its child of vfork, cannot.
_STOP_SECONDS = 1.0
_POLL_SECONDS = 0.001
_SMALL_STACK_BYTES = 1 << 16
_MOST_HUNG_PROCESSES = 32
_FAULTHANDLER_SECONDS = 1.0


class Tracer:
    """`root` has been seized already, and SIGCHLD is blocked in every thread."""

    def __init__(self, root: int, witness: Witness) -> None:
        self._root = root
        self._witness = witness
        self._status: int | None = None
        # By thread, the last fault that was passed on to a handler.
        self._handled: dict[int, HandledFault] = {}
        # Several threads of one process can fault at once.
        self._seen: set[int] = set()
        self.is_root_traced = True

    def wait(self, seconds: float | None) -> int | None:
        """The root's exit code, negative for a signal. None if its time was up."""
        deadline = None if seconds is None else time.monotonic() + seconds
        while self._status is None:
            if not (event := self._next_event(deadline)):
                return None
            self._handle(*event)
        return self._status

    def examine_hang(self) -> None:
        """Looks at the processes where they stand. They are left to be killed."""
        family = processes.family_of(self._root)
        sightings = [self._look(pid) for pid in list(family)[-_MOST_HUNG_PROCESSES:]]
        for sighting in hangs.worth_telling(list(filter(None, sightings)), set(family.values())):
            if pid := sighting.crash.process.pid if hangs.is_python(sighting.crash) else None:
                self._have_python_print_its_stack(pid)
            self._witness.testify(sighting)

    def _next_event(self, deadline: float | None) -> tuple[int, int] | None:
        if deadline is None:
            return os.waitpid(-1, ptrace.WAIT_FOR_ALL)
        while (left := deadline - time.monotonic()) > 0:
            tid, status = os.waitpid(-1, ptrace.WAIT_FOR_ALL | os.WNOHANG)
            if tid:
                return tid, status
            signal.sigtimedwait([signal.SIGCHLD], min(left, 3600))
        return None

    def _handle(self, tid: int, status: int) -> None:
        if not os.WIFSTOPPED(status):
            self._handled.pop(tid, None)
            self._seen.discard(tid)
            if tid == self._root:
                self._status = os.waitstatus_to_exitcode(status)
            return
        number, event = os.WSTOPSIG(status), status >> 16
        if event == ptrace.EVENT_STOP and number != signal.SIGTRAP:
            ptrace.leave_stopped(tid)
        elif event == ptrace.EVENT_EXEC and processes.checks_for_leaks(tid):
            self.is_root_traced &= tid != self._root
            ptrace.detach(tid)
        elif event:
            if event == ptrace.EVENT_EXIT and tid in self._handled:
                self._on_exit_after_fault(tid)
            ptrace.resume(tid)
        else:
            if number in _DUMPING:
                self._on_dumping_signal(tid, number)
            ptrace.resume(tid, number)

    def _on_dumping_signal(self, tid: int, number: int) -> None:
        status, state = processes.status_of(tid), ptrace.state_of(tid)
        if not status or not state or processes.is_in_mask(status, "SigIgn", number):
            return
        info, file = ptrace.signal_of(tid, state.arch), REGISTER_FILES[state.arch]
        if not processes.is_in_mask(status, "SigCgt", number):
            self._tell_of(self._look(int(status["Tgid"]), tid, info))
        elif not info.signal.was_sent:
            self._handled[tid] = HandledFault(info.signal, state.registers[file.pc], state.registers[file.sp])
            ptrace.stop_at_exit(tid)

    def _on_exit_after_fault(self, tid: int) -> None:
        """Many a crash handler ends with _exit. But a JVM takes faults all the time, and returns from its handler."""
        status, state = processes.status_of(tid), ptrace.state_of(tid)
        if not status or not state or not _may_be_in_handler(state, self._handled[tid]):
            return
        sighting = self._look(int(status["Tgid"]), tid, is_alone=True)
        self._tell_of(sighting if sighting and sighting.crash.faulting_index else None)

    def _tell_of(self, sighting: Sighting | None) -> None:
        if sighting:
            self._seen.add(sighting.crash.process.pid or 0)
            self._witness.testify(sighting)

    def _look(
        self, pid: int, tid: int | None = None, info: SignalInfo | None = None, *, is_alone: bool = False
    ) -> Sighting | None:
        """`tid` is stopped already. Without it, the process is one that hangs."""
        if pid in self._seen or not self._witness.has_room():
            return None
        others = [] if is_alone else [each for each in processes.threads_of(pid) if each != tid]
        if tid is None:
            others.sort(key=lambda each: not processes.status_of(each).get("State", "").startswith("R"))
        states = _stopped([tid, *others] if tid else others, first_is_stopped=tid is not None)
        if not states or (tid and tid not in states):
            return None
        threads = [Thread(each, registers=state.registers) for each, state in states.items()]
        arch = next(iter(states.values())).arch
        with suppress(OSError), live_process(self._witness.source(), pid, arch, threads) as process:
            process.handled_fault = self._handled.get(tid or 0)
            process.crash.facts.snapshot = None if tid else "timeout"
            if info:
                info.describe_in(process.crash)
                process.sender = info.sender
            return self._witness.look(process)
        return None

    def _have_python_print_its_stack(self, pid: int) -> None:
        """Its faulthandler does so on SIGABRT, and then raises that again, which is not let through."""
        if not processes.is_in_mask(processes.status_of(pid), "SigCgt", signal.SIGABRT):
            return
        with suppress(OSError):
            os.kill(pid, signal.SIGABRT)
            deadline, aborts = time.monotonic() + _FAULTHANDLER_SECONDS, 0
            while aborts < 2 and time.monotonic() < deadline:
                for tid in processes.threads_of(pid):
                    found, status = os.waitpid(tid, ptrace.WAIT_FOR_ALL | os.WNOHANG)
                    is_abort = bool(found) and os.WSTOPSIG(status) == signal.SIGABRT
                    aborts += is_abort
                    if found and aborts < 2:
                        ptrace.resume(tid, signal.SIGABRT if is_abort else 0)
                time.sleep(_POLL_SECONDS)


def _may_be_in_handler(state: ptrace.ThreadState, fault: HandledFault) -> bool:
    """A handler runs deeper in the stack than the fault was, or on another stack."""
    return not 0 <= state.registers[REGISTER_FILES[state.arch].sp] - fault.sp < _SMALL_STACK_BYTES


def _stopped(tids: list[int], *, first_is_stopped: bool) -> dict[int, ptrace.ThreadState]:
    """Stops the threads, and keeps their order. The news of each stop is left for the main loop."""
    pending = tids[:1] if first_is_stopped else []
    for tid in tids[len(pending) :]:
        # One that was let go for LeakSanitizer's sake must be seized again. A main thread that has ended never stops.
        is_alive = not processes.status_of(tid).get("State", "Z").startswith("Z")
        if is_alive and (ptrace.interrupt(tid) or (not ptrace.seize(tid) and ptrace.interrupt(tid))):
            pending.append(tid)
    states: dict[int, ptrace.ThreadState] = {}
    deadline = time.monotonic() + _STOP_SECONDS
    for tid in pending:
        while not (state := ptrace.state_of(tid)) and time.monotonic() < deadline and processes.status_of(tid):
            time.sleep(_POLL_SECONDS)
        if state:
            states[tid] = state
    return states
