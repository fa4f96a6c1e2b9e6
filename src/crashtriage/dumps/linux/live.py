"""A process on this machine that has been stopped, as /proc shows it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path

from crashtriage import limits
from crashtriage.dumps.linux import records
from crashtriage.dumps.linux.maps import mappings_in
from crashtriage.dumps.linux.modules import add_modules
from crashtriage.dumps.memory import PAGE
from crashtriage.dumps.process import StoppedProcess
from crashtriage.integers import align_down
from crashtriage.model import Crash, Line, Mapping, Source
from crashtriage.model.frames import Thread
from crashtriage.model.memory import Module


class _LiveMemory:
    """`base` is where address 0 lies, which differs from 0 for an emulator's guest."""

    def __init__(self, file: io.FileIO, base: int) -> None:
        self._file = file
        self._base = base

    def read(self, address: int, size: int) -> bytes:
        try:
            self._file.seek(self._base + address)
            return self._file.read(size)
        except (OSError, OverflowError):
            return b""


@contextmanager
def live_process(source: Source, pid: int, arch: str, threads: list[Thread]) -> Iterator[StoppedProcess]:
    """`threads` have their registers. Raises OSError if the process has gone, or may not be read."""
    # The main thread may have ended, and then its own folder shows no memory.
    folder = Path(f"/proc/{threads[0].tid}")
    auxiliary = records.auxiliary_vector_in((folder / "auxv").read_bytes(), arch)
    crash = Crash(source, "live", arch, mappings=mappings_in((folder / "maps").read_bytes()))
    crash.cpu_listing = [Line(None, line) for line in Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()]
    with io.FileIO(folder / "mem") as memory:
        crash.memory = _LiveMemory(memory, 0)
        yield _completed(crash, pid, threads, auxiliary)


@contextmanager
def emulated_process(
    source: Source, pid: int, arch: str, threads: list[Thread], program: str, auxiliary: records.AuxiliaryVector
) -> Iterator[StoppedProcess]:
    """The guest of a qemu-user process, whose memory lies within qemu's own. `program` is the guest's real path."""
    mappings = mappings_in(Path(f"/proc/{pid}/maps").read_bytes())
    guest_start = align_down(auxiliary[records.AT_PHDR], PAGE)
    base = next((mapping.start for mapping in mappings if mapping.name == program), guest_start) - guest_start
    crash = Crash(source, "live", arch)
    crash.mappings = [each for each in _as_the_guest_sees(mappings, base) if 0 <= each.start < 1 << crash.pointer_bits]
    with io.FileIO(f"/proc/{pid}/mem") as memory:
        crash.memory = _LiveMemory(memory, base)
        yield _completed(crash, pid, threads, auxiliary)


def _as_the_guest_sees(mappings: list[Mapping], base: int) -> Iterator[Mapping]:
    """qemu never runs the guest's code itself. So a file with executable pages is qemu's, and no page tells of code."""
    for name, group in groupby(mappings, key=lambda mapping: mapping.name):
        parts = list(group)
        if name and any("x" in (part.permissions or "") for part in parts):
            continue
        for part in parts:
            permissions = None if part.permissions == "r--" else part.permissions
            yield part._replace(start=part.start - base, end=part.end - base, permissions=permissions)


def _as_running(module: Module, tid: int | None) -> Module:
    """A program that has been deleted or rebuilt since it began can still be read through its process."""
    program = Path(f"/proc/{tid}/exe")
    with suppress(OSError):
        is_lost_program = module.path.endswith(" (deleted)") and str(program.readlink()) == module.path
        if is_lost_program and program.stat().st_size <= limits.NESTED_ARCHIVE_BYTES:
            return module._replace(contents=program.read_bytes())
    return module._replace(is_running=True)


def _completed(crash: Crash, pid: int, threads: list[Thread], auxiliary: records.AuxiliaryVector) -> StoppedProcess:
    crash.process.pid = pid
    for thread in threads:
        with suppress(OSError):
            thread.name = Path(f"/proc/{thread.tid}/comm").read_bytes().decode("utf-8", "replace").strip() or None
    add_modules(crash, auxiliary)
    crash.modules = [_as_running(module, threads[0].tid) for module in crash.modules]
    return StoppedProcess(crash, threads, entry=auxiliary.get(records.AT_ENTRY))
