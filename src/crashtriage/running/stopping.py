"""Stops all the threads of a process with ptrace, and has it looked at."""

import time
from collections.abc import Callable
from contextlib import suppress

from crashtriage.dumps.linux.live import live_process
from crashtriage.dumps.process import StoppedProcess
from crashtriage.model.frames import Thread
from crashtriage.running import processes, ptrace
from crashtriage.running.witness import Sighting, Witness

POLL_SECONDS = 0.001
# How long the threads are given to stop. One that waits for a disk, or for its child of vfork, cannot.
_STOP_SECONDS = 1.0


def look_at(witness: Witness, pid: int, tids: list[int], describe: Callable[[StoppedProcess], None]) -> Sighting | None:
    """The first of `tids` is the thread that matters. `describe` adds why the process is stopped."""
    states = _stopped(tids) if witness.has_room() else {}
    if not states:
        return None
    threads = [Thread(tid, registers=state.registers) for tid, state in states.items()]
    arch = next(iter(states.values())).arch
    with suppress(OSError), live_process(witness.source(), pid, arch, threads) as process:
        describe(process)
        return witness.look(process)
    witness.warn("not-traced", f"the memory of process {pid} may not be read, so its stack is not known")
    return None


def _stopped(tids: list[int]) -> dict[int, ptrace.ThreadState]:
    """In the order given. The news of each stop is left for whoever waits for the threads."""
    pending = [tid for tid in tids if ptrace.state_of(tid) or _ask_to_stop(tid)]
    states: dict[int, ptrace.ThreadState] = {}
    deadline = time.monotonic() + _STOP_SECONDS
    for tid in pending:
        while not (state := ptrace.state_of(tid)) and time.monotonic() < deadline and processes.status_of(tid):
            time.sleep(POLL_SECONDS)
        if state:
            states[tid] = state
    return states


def _ask_to_stop(tid: int) -> bool:
    if processes.status_of(tid).get("State", "Z").startswith("Z"):
        return False  # A main thread that has ended stays listed, and never stops.
    # One that was let go for LeakSanitizer's sake must be seized again.
    return ptrace.interrupt(tid) or (not ptrace.seize(tid) and ptrace.interrupt(tid))
