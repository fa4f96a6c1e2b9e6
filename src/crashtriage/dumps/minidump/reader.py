"""Reads a minidump as a stopped process."""

import re
import struct
import time
import uuid
from itertools import accumulate, islice

from crashtriage import limits
from crashtriage.binaries.elf.file import records
from crashtriage.dumps.linux.maps import mappings_in
from crashtriage.dumps.memory import DumpedMemory, Range
from crashtriage.dumps.minidump import annotations, contexts, exceptions, streams
from crashtriage.dumps.minidump.streams import Streams
from crashtriage.dumps.process import StoppedProcess
from crashtriage.inputs.seekable import Seekable
from crashtriage.model import Crash, Line, Source, base_name
from crashtriage.model.facts import Platform
from crashtriage.model.frames import Thread
from crashtriage.model.memory import Module
from crashtriage.model.registers import Registers
from crashtriage.reports.formats.android.facts import release_in

_PLATFORMS: dict[int, Platform] = {1: "windows", 2: "windows", 0x8101: "apple", 0x8102: "apple", 0x8203: "android"}
_FINGERPRINT = r"(?<!\S)[^\s/:]+/[^\s/:]+/[^\s/:]+:[^\s/]+/[^\s/]+/[^\s/:]+:\w+/\S+"
_ELF_ID, _PDB_ID = b"LEpB", b"RSDS"
_LONGEST_ID_RECORD = 4 + 64
_HAS_PID = 1
_CPU_INFO_KEYS = ("features", "flags", "model name", "cpu implementer", "cpu part")


def read_minidump(source: Source, file: Seekable) -> StoppedProcess:
    """Raises ValueError if not even a thread's registers can be read."""
    try:
        return _Reader(source, file).process()
    except struct.error as error:
        raise ValueError("the minidump is damaged or cut short: it does not say what system it is of") from error


class _Reader:
    def __init__(self, source: Source, file: Seekable) -> None:
        self._file = file
        self._dump = Streams(file)
        processor, platform, description = struct.unpack_from("<H18xII", self._dump.stream(streams.SYSTEM))
        if processor not in contexts.ARCHITECTURES:
            raise ValueError("the minidump's processor is none of x86-64, x86, arm64 and 32-bit ARM")
        self._arch = contexts.ARCHITECTURES[processor]
        self._crash = crash = Crash(source, "minidump", self._arch)
        crash.facts.platform = _PLATFORMS.get(platform, "linux")
        crash.facts.system = "apple" if crash.facts.platform == "apple" else None
        if found := re.search(_FINGERPRINT, self._dump.string(description)):
            crash.device.fingerprint, crash.device.os_version = found[0], release_in(found[0])
        if self._dump.time:
            crash.timestamp = time.strftime("%Y-%m-%d %H:%M:%S+0000", time.gmtime(self._dump.time))
        self._threads: list[Thread] = []
        self._ranges: list[Range] = []

    def process(self) -> StoppedProcess:
        crash = self._crash
        for read in (
            self._read_threads,
            self._read_exception,
            self._read_memory,
            self._read_modules,
            self._read_extras,
        ):
            try:
                read()
            except struct.error:
                crash.warn("dump-damaged", "a stream of the minidump is damaged, and was left out")
        threads = [thread for thread in self._threads if thread.registers]
        if not threads:
            raise ValueError("the minidump is damaged or cut short: it has no thread's registers")
        crash.memory = DumpedMemory(self._file, self._ranges)
        end = max((each.offset + each.size for each in self._ranges if each.size), default=1)
        if self._dump.is_cut_short or not self._file.read(end - 1, 1):
            crash.warn("dump-cut-short", "the minidump is cut short or damaged, so stacks and modules may be missing")
        return StoppedProcess(crash, threads)

    def _registers(self, size: int, offset: int) -> Registers:
        return contexts.registers_in(self._dump.read(offset, min(size, contexts.LONGEST_CONTEXT_BYTES)), self._arch)

    def _rows(self, kind: int, layout: str, most: int) -> list[tuple[int, ...]]:
        return list(islice(self._dump.rows(self._dump.stream(kind), layout), most))

    def _read_threads(self) -> None:
        names = {row[0]: row[1] for row in self._rows(streams.THREAD_NAMES, "<IQ", limits.DUMP_THREADS)}
        for tid, start, size, offset, *context in self._rows(streams.THREADS, "<I20xQIIII", limits.DUMP_THREADS + 1):
            name = self._dump.string(names.get(tid, 0))
            self._threads.append(Thread(tid, name or None, registers=self._registers(*context)))
            # In a dump of all memory, a stack has no place of its own.
            if offset:
                self._ranges.append(self._range(start, size, offset))

    def _read_exception(self) -> None:
        """It has the registers of the fault. The thread's own are those of its handler."""
        if not (data := self._dump.stream(streams.EXCEPTION)):
            return
        tid, code, flags, address, count, *parameters, size, offset = struct.unpack_from("<I4xII8xQI4x15QII", data)
        address %= 1 << self._crash.pointer_bits
        exceptions.describe(self._crash, exceptions.ExceptionRecord(code, flags, address, parameters[:count]))
        thread = next((thread for thread in self._threads if thread.tid == tid), Thread(tid))
        thread.registers = self._registers(size, offset) or thread.registers
        self._threads = [thread, *(other for other in self._threads if other is not thread)]
        if not thread.registers:
            # Another thread's stack must not pass for that of the crash.
            raise ValueError("the minidump is damaged or cut short: it lacks the registers of the crash")

    def _read_memory(self) -> None:
        self._ranges += [self._range(*row) for row in self._rows(streams.MEMORY, "<QII", limits.MAPPINGS)]
        if data := self._dump.stream(streams.LARGE_MEMORY):
            (first_offset,) = struct.unpack_from("<8xQ", data)
            rows = list(islice(records("<QQ", data[16:]), limits.MAPPINGS))
            offsets = accumulate((size for _, size in rows), initial=first_offset)
            self._ranges += [
                self._range(start, size, offset) for (start, size), offset in zip(rows, offsets, strict=False)
            ]

    def _range(self, start: int, size: int, offset: int) -> Range:
        """Windows extends the sign of a 32-bit address."""
        return Range(start % (1 << self._crash.pointer_bits), size, offset)

    def _read_modules(self) -> None:
        crash = self._crash
        for start, size, name, id_size, id_offset in self._rows(streams.MODULES, "<QI8xI52xII24x", limits.DUMP_MODULES):
            build_id = self._build_id(self._dump.read(id_offset, min(id_size, _LONGEST_ID_RECORD)))
            start %= 1 << crash.pointer_bits
            path = self._dump.string(name)
            path = "[vdso]" if path in ("linux-gate.so", "linux-gate.so.1", "linux-vdso.so.1") else path
            crash.modules.append(Module(path, start, build_id=build_id, end=start + size))
        crash.process.name = (base_name(crash.modules[0].path) or None) if crash.modules else None

    def _build_id(self, record: bytes) -> str | None:
        kind, identity = record[:4], record[4:]
        if kind == _PDB_ID and len(identity) >= 20 and self._crash.facts.platform in ("windows", "apple"):
            return f"{uuid.UUID(bytes_le=identity[:16]).hex}{int.from_bytes(identity[16:20], 'little'):x}"
        # Before Breakpad had a record for ELF, it kept the first 16 bytes of the id in that of a PDB.
        identity = {_ELF_ID: identity, _PDB_ID: identity[:16]}.get(kind, b"")
        return identity.hex() if any(identity) else None

    def _read_extras(self) -> None:
        crash, dump = self._crash, self._dump
        crash.mappings = mappings_in(dump.stream(streams.LINUX_MAPS))
        lines = dict.fromkeys(dump.stream(streams.LINUX_CPU_INFO).decode("utf-8", "replace").splitlines())
        listed = (Line(None, line) for line in lines if line.lower().startswith(_CPU_INFO_KEYS))
        crash.cpu_listing = list(islice(listed, limits.REPORT_ITEMS))
        if found := re.search(rb"\nTgid:\s*(?P<pid>\d{1,9})", dump.stream(streams.LINUX_STATUS)):
            crash.process.pid = int(found["pid"])
        if miscellany := dump.stream(streams.MISCELLANY):
            flags, pid = struct.unpack_from("<4xII", miscellany)
            crash.process.pid = pid if flags & _HAS_PID else crash.process.pid
        if message := annotations.abort_message(dump):
            crash.add_message(message)
