"""Runs a command in the closest watch that this system allows."""

import os
import signal
import subprocess
import sys
from typing import NamedTuple

from crashtriage import signals
from crashtriage.model import Crash, base_name
from crashtriage.running import launch, processes
from crashtriage.running.witness import Witness

TIMED_OUT = 124
_FIRST_WINDOWS_EXCEPTION = 0x80000000
_NO_STACK = "so only the command's output and status are analyzed"


class Outcome(NamedTuple):
    # As a shell gives it: 128 and its number for a signal.
    status: int
    crashes: list[Crash]
    was_interrupted: bool = False


def run_command(
    command: list[str], witness: Witness, timeout: float | None, cpu: str | None, sysroot: str | None
) -> Outcome:
    """Raises CannotStart, or CrashtriageError if the CPU cannot be emulated."""
    if cpu:
        from crashtriage.running.emulation import run_emulated

        pid, code = run_emulated(command, witness, timeout, cpu, sysroot)
    elif sys.platform == "linux":
        pid, code = _run_traced(command, witness, timeout)
    else:
        witness.warn("not-traced", f"processes are watched only on Linux, {_NO_STACK}")
        pid, code = _run_unwatched(command, witness, timeout)
    witness.relay.finish()
    witness.names.setdefault(pid, base_name(command[0]))
    if code is None:
        witness.warn("timed-out", f"{command[0]} was stopped after {timeout:g} s")
        return Outcome(TIMED_OUT, witness.verdicts(has_failed=True))
    notice = None if witness.has_seen(pid) else _notice(code, pid)
    crashes = witness.verdicts(has_failed=code != 0, notice=notice)
    return Outcome(128 - code if code < 0 else code, crashes, was_interrupted=code == -signal.SIGINT)


def _run_traced(command: list[str], witness: Witness, timeout: float | None) -> tuple[int, int | None]:
    from crashtriage.running import ptrace
    from crashtriage.running.hangs import examine_hang
    from crashtriage.running.tracer import Tracer

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    child = launch.HeldChild(command, witness.relay.inlet)
    if refusal := ptrace.seize(child.pid):
        witness.warn("not-traced", f"ptrace is denied here ({refusal}), {_NO_STACK}")
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    witness.relay.start()
    launch.forward_signals(child.pid, witness.relay.fit_window, "SIGTSTP")
    child.release()
    witness.sees_every_end = not refusal
    code = Tracer(child.pid, witness, is_root_traced=not refusal).wait(timeout)
    if code is None:
        if not refusal:
            examine_hang(child.pid, witness)
        processes.kill_family(child.pid)
        return child.pid, None
    child.check_start()
    return child.pid, code


def _run_unwatched(command: list[str], witness: Witness, timeout: float | None) -> tuple[int, int | None]:
    child = launch.start(command, witness.relay.inlet)
    witness.relay.start()
    launch.forward_signals(child.pid, witness.relay.fit_window)
    try:
        return child.pid, child.wait(timeout)
    except subprocess.TimeoutExpired:
        processes.kill_family(child.pid)
        child.wait()
        return child.pid, None


def _notice(code: int, pid: int) -> str | None:
    """In words that the readers know. None unless the code is that of a crash."""
    if os.name == "nt":
        return (
            f"Process finished with exit code {code} ({code:#010X})".replace("0X", "0x")
            if code >= _FIRST_WINDOWS_EXCEPTION
            else None
        )
    # Other systems number the signals differently, so the name is asked of this one.
    signal_name = next((known.name for known in signal.Signals if known == -code), None)
    words = next((words for words, known in signals.DESCRIPTIONS.items() if known == signal_name), None)
    return words and f"sh: line 1: {pid} {words.capitalize()}"
