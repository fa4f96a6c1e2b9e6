"""Runs the command under qemu-user, and looks at the guest through qemu's stub for debuggers.

A guest's core would need a core limit above 0, and would be written into the user's folder.
"""

import os
import platform
import signal
import socket
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from crashtriage.dumps.linux.live import emulated_process
from crashtriage.model import Signal
from crashtriage.model.frames import Thread
from crashtriage.model.registers import REGISTER_FILES
from crashtriage.running import launch, processes, qemu
from crashtriage.running.gdb_remote import Remote, Stop
from crashtriage.running.witness import Sighting, Witness

_POLL_SECONDS = 0.005
_STOP_SECONDS = 2.0
# A JVM takes the same fault again and again, and lives.
_MOST_LOOKS_AT_ONE_PLACE = 4


def run_emulated(
    command: list[str], witness: Witness, timeout: float | None, cpu: str, sysroot: str | None
) -> tuple[int, int | None]:
    """The pid, and the exit code: negative for a signal, and None if its time was up."""
    emulation = qemu.plan(command, cpu, sysroot)
    if emulation.surplus:
        surplus = f"has more than {emulation.cpu.name}: {' '.join(emulation.surplus)}"
        witness.warn("cpu-approximated", f"qemu's nearest model, {emulation.model}, {surplus}")
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as connection:
        prefix, address = Path(folder, "root"), os.path.join(folder, "stub")
        prefix.mkdir()
        qemu.make_prefix(emulation, prefix)
        options = ["-cpu", emulation.model, "-L", str(prefix), "-g", address]
        child = launch.start([emulation.qemu, *options, *emulation.command], witness.relay.inlet)
        witness.relay.start()
        launch.forward_signals(child.pid, witness.relay.fit_window)
        deadline = None if timeout is None else time.monotonic() + timeout
        while child.poll() is None and connection.connect_ex(address):
            time.sleep(_POLL_SECONDS)
        guest = _Guest(child.pid, emulation, Remote(connection, emulation.arch), witness)
        with suppress(EOFError):
            guest.follow(deadline)
        if deadline is not None and not guest.is_hung:
            with suppress(subprocess.TimeoutExpired):
                child.wait(max(deadline - time.monotonic(), 0))
        if deadline is not None and child.poll() is None:
            processes.kill_family(child.pid)
            guest.is_hung = True
        code = child.wait()
    guest.testify(code)
    return child.pid, None if guest.is_hung else code


class _Guest:
    """The stub does not tell whether a signal has a handler, so each fault is looked at in case it is the last."""

    def __init__(self, pid: int, emulation: qemu.Emulation, remote: Remote, witness: Witness) -> None:
        self._pid = pid
        self._emulation = emulation
        self._remote = remote
        self._witness = witness
        self._auxiliary: dict[int, int] = {}
        self._looks: Counter[int] = Counter()
        self._last: tuple[str | None, Sighting | None] = (None, None)
        self._has_started_others = False
        self.is_hung = False

    def follow(self, deadline: float | None) -> None:
        """Ends by EOFError, or at the deadline."""
        self._auxiliary = self._remote.auxiliary_vector()
        self._remote.resume()
        while stop := self._remote.next_stop(deadline):
            if stop.signal and (sighting := self._look(stop)):
                self._last = stop.signal, sighting
            self._has_started_others |= stop.is_for_a_child
            self._remote.resume(stop)
        self.is_hung = True
        # Any signal stops the guest, and no program uses this one.
        os.kill(self._pid, signal.SIGXCPU)
        if stop := self._remote.next_stop(time.monotonic() + _STOP_SECONDS):
            self._last = None, self._look(stop)

    def testify(self, code: int) -> None:
        name, sighting = self._last
        is_its_death = name is not None and code == -getattr(signal, name)
        if sighting and (is_its_death or (self.is_hung and not name)):
            self._witness.testify(sighting)
            if name in ("SIGSEGV", "SIGBUS") and platform.machine() in self._emulation.qemu:
                self._witness.warn("emulated", "qemu has faults of its own, so see whether this happens without --cpu")
        has_become_another = (
            self._auxiliary and not self._remote.has_exited and not self.is_hung and code != -signal.SIGKILL
        )
        if has_become_another or (self._has_started_others and not is_its_death):
            program = self._emulation.command[0]
            text = f"{program} has started another program, which ran on the real CPU; give `run --cpu` that one itself"
            self._witness.warn("not-emulated", text)

    def _look(self, stop: Stop) -> Sighting | None:
        arch, first = self._emulation.arch, Thread(stop.tid, registers=self._remote.registers(stop.tid))
        pc = first.registers.get(REGISTER_FILES[arch].pc)
        self._looks[pc or 0] += 1
        if pc is None or (self._looks[pc] > _MOST_LOOKS_AT_ONE_PLACE and not self.is_hung):
            return None
        others = (
            Thread(tid, registers=self._remote.registers(tid))
            for tid in processes.threads_of(self._pid)
            if tid != stop.tid
        )
        threads = [first, *(thread for thread in others if thread.registers)]
        source, program = self._witness.source(), self._emulation.program
        with suppress(OSError), emulated_process(source, self._pid, arch, threads, program, self._auxiliary) as process:
            process.crash.signal = Signal(None if self.is_hung else stop.signal)
            process.crash.facts.snapshot = "timeout" if self.is_hung else None
            return self._witness.look(process)
        return None
