"""Tells where a command's processes stand when its time is up."""

import os
import re
import signal
import time
from contextlib import suppress

from crashtriage.dumps.process import StoppedProcess
from crashtriage.model import Crash
from crashtriage.model.frames import cycle_among
from crashtriage.running import processes, ptrace
from crashtriage.running.stopping import POLL_SECONDS, look_at
from crashtriage.running.witness import Sighting, Witness

# These only ever wait for what they have started.
_RUNNERS = frozenset("bash cargo cmake ctest dash fish gmake make ninja sh time timeout xargs zsh busybox".split())
_WAITS_FOR_A_CHILD = r"_*(?:GI_+)?(?:wait(?:pid|id|3|4)?|sigsuspend)"
_NEAR_THE_TOP = 4
_MOST_LOOKED_AT, _MOST_TOLD = 32, 8
_FAULTHANDLER_SECONDS = 1.0


def examine_hang(root: int, witness: Witness) -> None:
    """The processes are left stopped, to be killed."""
    family = processes.family_of(root)
    sightings = [_look(pid, witness) for pid in list(family)[-_MOST_LOOKED_AT:]]
    for sighting in _worth_telling(list(filter(None, sightings)), set(family.values())):
        pid = sighting.crash.process.pid or 0
        if _is_python(sighting.crash) and processes.is_in_mask(processes.status_of(pid), "SigCgt", signal.SIGABRT):
            witness.warn("timed-out", "Python's `Aborted` is from the signal with which we asked for its stack")
            with suppress(OSError):
                _have_python_print_its_stack(pid)
        witness.testify(sighting)


def _look(pid: int, witness: Witness) -> Sighting | None:
    """A thread that runs has more to tell than the main one, which may only wait for it."""

    def is_idle(tid: int) -> bool:
        return not processes.status_of(tid).get("State", "").startswith("R")

    def describe(process: StoppedProcess) -> None:
        process.crash.facts.snapshot = "timeout"

    return look_at(witness, pid, sorted(processes.threads_of(pid), key=is_idle), describe)


def _have_python_print_its_stack(pid: int) -> None:
    """Its faulthandler does so on SIGABRT, and then raises that again, which is not let through."""
    os.kill(pid, signal.SIGABRT)
    deadline, aborts = time.monotonic() + _FAULTHANDLER_SECONDS, 0
    while aborts < 2 and time.monotonic() < deadline:
        for tid in processes.threads_of(pid):
            found, status = os.waitpid(tid, ptrace.WAIT_FOR_ALL | os.WNOHANG)
            is_abort = bool(found) and os.WSTOPSIG(status) == signal.SIGABRT
            aborts += is_abort
            if found and aborts < 2:
                ptrace.resume(tid, signal.SIGABRT if is_abort else 0)
        time.sleep(POLL_SECONDS)


def _worth_telling(sightings: list[Sighting], parents: set[int]) -> list[Sighting]:
    """Those in a deadlock or, with none, all but the parents that only wait. Children come first."""
    stuck = [each for each in sightings if cycle_among(each.crash.facts.waits)]
    busy = [each for each in sightings if each.crash.process.pid not in parents or not _only_waits(each.crash)]
    return (stuck or busy or sightings)[::-1][:_MOST_TOLD]


def _only_waits(crash: Crash) -> bool:
    top = (frame.function or "" for frame in crash.frames[:_NEAR_THE_TOP])
    return crash.process.name in _RUNNERS or any(re.fullmatch(_WAITS_FOR_A_CHILD, name) for name in top)


def _is_python(crash: Crash) -> bool:
    return any(re.match(r"(?:lib)?python\d", frame.module or "") for frame in crash.frames)
