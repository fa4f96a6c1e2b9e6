"""ELF cores, as the kernel, gcore and qemu-user write them."""

import struct
from collections.abc import Iterator

from crashtriage import limits, signals
from crashtriage.binaries.elf.file import records as rows_in
from crashtriage.dumps.linux import headers, records
from crashtriage.dumps.linux.headers import ProgramHeader
from crashtriage.dumps.linux.modules import add_modules
from crashtriage.dumps.memory import DumpedMemory, Range
from crashtriage.dumps.process import StoppedProcess
from crashtriage.inputs.seekable import Seekable
from crashtriage.integers import align_up
from crashtriage.model import Crash, Mapping, Signal, Source
from crashtriage.model.frames import Thread

_THREAD, _PROCESS, _AUXILIARY_VECTOR, _SIGNAL, _FILES = 1, 3, 6, 0x53494749, 0x46494C45
_NOTE_HEADER = struct.Struct("<III")
_MOST_NOTE_SEGMENTS = 16
_MOST_NOTES = 32 * limits.DUMP_THREADS


def read_core(source: Source, file: Seekable) -> StoppedProcess:
    """Raises ValueError if not even a thread's registers can be read."""
    arch, entries = headers.read_headers(file.read)
    crash = Crash(source, "core", arch)
    end = max((entry.offset + entry.file_size for entry in entries if entry.file_size), default=0)
    if is_cut_short := not file.read(end - 1, 1):
        crash.warn(
            "dump-cut-short",
            f"the core is cut short: it has {file.size:,} of {end:,} bytes, so stacks may be missing. Raise "
            "`ulimit -c` or systemd's ProcessSizeMax, check the disk, or use `crashtriage run`",
        )
    notes = _Notes(crash)
    for segment in [entry for entry in entries if entry.kind == headers.NOTE][:_MOST_NOTE_SEGMENTS]:
        for kind, data in _notes_in(file, segment):
            notes.add(kind, data)
    if not notes.threads:
        fault = (
            "cut short before its threads' registers" if is_cut_short else "damaged, or not of Linux: it has no thread"
        )
        raise ValueError(f"the core is {fault}")
    loads = [entry for entry in entries if entry.kind == headers.LOAD]
    crash.memory = DumpedMemory(file, [Range(load.address, load.file_size, load.offset) for load in loads])
    crash.mappings = _mappings(loads, notes.files)
    crash.cpu_listing = records.cpu_listing(notes.auxiliary, arch)
    add_modules(crash, notes.auxiliary)
    return StoppedProcess(crash, notes.threads, notes.sender, notes.auxiliary.get(records.AT_ENTRY))


def _notes_in(file: Seekable, segment: ProgramHeader) -> Iterator[tuple[int, bytes]]:
    """The kind and the content of those that are read. Vector registers, which are not, make up most of the bytes."""
    position, end = segment.offset, segment.offset + segment.file_size
    for _ in range(_MOST_NOTES):
        head = file.read(position, _NOTE_HEADER.size + len("CORE"))
        if position >= end or len(head) < _NOTE_HEADER.size:
            return
        name_size, size, kind = _NOTE_HEADER.unpack_from(head)
        start = position + _NOTE_HEADER.size + align_up(name_size, 4)
        if head.endswith(b"CORE") and kind in (_THREAD, _PROCESS, _AUXILIARY_VECTOR, _SIGNAL, _FILES):
            yield kind, file.read(start, min(size, limits.DUMP_RECORD_BYTES))
        position = start + align_up(size, 4)


class _Notes:
    def __init__(self, crash: Crash) -> None:
        self._crash = crash
        self._arch = crash.arch or ""
        self._is_wide = crash.pointer_bits == 64
        self.threads: list[Thread] = []
        self.sender: int | None = None
        self.auxiliary: records.AuxiliaryVector = {}
        self.files: list[Mapping] = []

    def add(self, kind: int, data: bytes) -> None:
        try:
            if kind == _THREAD:
                self._add_thread(data)
            elif kind == _PROCESS:
                # The command line follows the name. It may hold a password, and so is left alone.
                pid, name = struct.unpack_from("<24xi12x16s" if self._is_wide else "<12xi12x16s", data)
                self._crash.process.pid = pid or None
                self._crash.process.name = name.partition(b"\0")[0].decode("utf-8", "replace").strip() or None
            elif kind == _AUXILIARY_VECTOR:
                self.auxiliary = records.auxiliary_vector_in(data[:4096], self._arch)
            elif kind == _FILES:
                self.files = self._files_in(data)
            elif len(self.threads) == 1:
                self._add_signal(data)
        except (ValueError, struct.error):
            self._crash.warn("dump-damaged", "a note of the core is damaged or cut short, and was left out")

    def _add_thread(self, data: bytes) -> None:
        layout = struct.Struct("<12xh18xi76x" if self._is_wide else "<12xh10xi44x")
        number, tid = layout.unpack_from(data)
        registers = records.registers_in(data[layout.size :], self._arch)
        if not self.threads:
            self._crash.signal = Signal(signals.name_of(number))
        self.threads.append(Thread(tid or None, registers=registers))

    def _add_signal(self, data: bytes) -> None:
        """gcore writes one for each thread, and it can be of the signal with which gdb has stopped that."""
        info = records.signal_in(data, self._arch)
        if info.signal.name and self._crash.signal.name in (None, info.signal.name):
            info.describe_in(self._crash)
            self.sender = info.sender

    def _files_in(self, data: bytes) -> list[Mapping]:
        word = "Q" if self._is_wide else "I"
        count, page_size = struct.unpack_from(f"<2{word}", data)
        table, names = struct.calcsize(f"<2{word}"), struct.calcsize(word) * (2 + 3 * count)
        paths = data[names:].decode("utf-8", "replace").split("\0", limits.MAPPINGS)[:-1]
        rows = zip(rows_in(f"<3{word}", data[table:names]), paths, strict=False)
        return [Mapping(start, end, None, page * page_size, path) for (start, end, page), path in rows]


def _mappings(loads: list[ProgramHeader], files: list[Mapping]) -> list[Mapping]:
    """gcore has no segment for a file's pages that it leaves out, so their permissions are not known."""
    by_start = {file.start: file for file in files}
    for load in loads:
        anonymous = Mapping(load.address, load.address + load.memory_size, None, None, "")
        by_start[load.address] = by_start.get(load.address, anonymous)._replace(permissions=load.permissions)
    return sorted(by_start.values(), key=lambda mapping: mapping.start)
