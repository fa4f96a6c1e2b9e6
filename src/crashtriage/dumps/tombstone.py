"""The protobuf tombstones of Android 12 and later."""

from typing import Any

from google.protobuf.message import DecodeError

from crashtriage import limits, signals
from crashtriage.dumps.tombstone_schema import Tombstone
from crashtriage.model import Code, Crash, Device, Frame, Line, Mapping, Process, Source, Stack
from crashtriage.model.facts import candidate_role
from crashtriage.model.guests import HostState
from crashtriage.model.memory import MemoryBlocks, Module
from crashtriage.reports.formats.android.facts import release_in, tombstone_facts
from crashtriage.reports.formats.frames import set_module

_ARCHITECTURES = dict(enumerate(("arm", "arm64", "x86", "x86_64", "riscv64")))
_PRIORITIES = dict(enumerate("VDIWEF", start=2))


def read_tombstone(source: Source, data: bytes) -> Crash:
    """Raises ValueError if the data is damaged."""
    try:
        tombstone = Tombstone.FromString(data)
    except DecodeError as error:
        raise ValueError("the protobuf tombstone is damaged or cut short") from error
    if not tombstone.HasField("signal"):
        raise ValueError("the protobuf tombstone holds no signal; it may be cut short")
    crash = Crash(source, "android", _ARCHITECTURES.get(tombstone.arch), _text(tombstone.timestamp) or None)
    fingerprint = _text(tombstone.fingerprint)
    crash.device = Device(fingerprint or None, release_in(fingerprint))
    name = _text(tombstone.command[0]) if tombstone.command else None
    crash.process = Process(name, tombstone.pid or None, tombstone.tid or None)
    _read_death(crash, tombstone)
    for entry in tombstone.threads:
        if entry.tid == tombstone.tid:
            crash.process.thread = _text(entry.thread.name) or None
            _read_thread(crash, entry.thread)
    for entry in tombstone.guest_threads:
        if entry.tid == tombstone.tid and entry.thread.frames:
            host = HostState(crash)
            crash.arch = _ARCHITECTURES.get(tombstone.guest_arch)
            _read_thread(crash, entry.thread)
            host.settle()
            break
    _read_mappings(crash, tombstone.mappings[: limits.MAPPINGS])
    crash.log = [
        Line(None, _text(said.text).strip(), said.pid, said.tid, _text(said.tag), _PRIORITIES.get(said.priority))
        for log in tombstone.logs
        for said in log.messages[-limits.REPORT_ITEMS :]
        if said.pid == tombstone.pid and not said.text.startswith(b"Fatal signal")
    ]
    return crash


def _read_death(crash: Crash, tombstone: Any) -> None:
    signal = tombstone.signal
    address = signal.address if signal.has_address else None
    crash.signal = signals.signal_at(None, _text(signal.name) or None, _text(signal.code_name) or None, address)
    if tombstone.abort_message:
        crash.add_message(_text(tombstone.abort_message))
    for rank, cause in enumerate(tombstone.causes[: limits.REPORT_ITEMS], start=1):
        crash.statements.append(Line(None, f"Cause: {_text(cause.text)}"))
        heap = cause.memory_error.heap
        roles = (("freed", heap.freed), ("allocated", heap.allocated))
        crash.stacks += [Stack(candidate_role(role, rank), _frames(frames)) for role, frames in roles if frames]
    crash.facts = tombstone_facts(crash)


def _read_thread(crash: Crash, thread: Any) -> None:
    crash.registers = {_text(register.name): register.value for register in thread.registers[: limits.REPORT_ITEMS]}
    crash.frames = _frames(thread.frames)
    crash.frames_omitted = len(thread.frames) - len(crash.frames)
    _read_memory(crash, thread.dumps)


def _read_memory(crash: Crash, dumps: Any) -> None:
    """debuggerd dumps the memory around each register that points into a mapping."""
    crash.memory = memory = MemoryBlocks()
    for dump in dumps[: limits.REPORT_ITEMS]:
        memory.add(crash.untagged(dump.start), dump.memory)
        pc_index = (crash.pc or 0) - dump.start
        if dump.register in (b"pc", b"rip", b"eip") and 0 <= pc_index < len(dump.memory):
            # The low bit of a 32-bit ARM pc only marks Thumb code.
            crash.code = Code(dump.memory, pc_index & ~1 if crash.arch == "arm" else pc_index, None)


def _frames(records: Any) -> list[Frame]:
    """Of a stack that is too deep, the two ends."""
    numbers = list(range(len(records)))
    if len(numbers) > limits.STACK_FRAMES:
        half = limits.STACK_FRAMES // 2
        del numbers[half:-half]
    return [_frame(number, records[number]) for number in numbers]


def _frame(number: int, record: Any) -> Frame:
    frame = Frame(number, record.pc, build_id=_text(record.build_id) or None, offset_base="android")
    set_module(frame, _text(record.file))
    if record.function:
        frame.function, frame.function_offset = _text(record.function), record.function_offset
        frame.symbols = "report"
    if frame.module:
        frame.offset, frame.container_offset = record.pc, record.file_offset or None
    return frame


def _read_mappings(crash: Crash, records: Any) -> None:
    for record in records:
        flags = zip("rwx", (record.read, record.write, record.execute), strict=True)
        permissions = "".join(letter if is_set else "-" for letter, is_set in flags)
        name = _text(record.name)
        crash.mappings.append(Mapping(record.start, record.end, permissions, record.offset, name))
        if record.offset == 0 and name.startswith("/"):
            crash.modules.append(Module(name, record.start, build_id=_text(record.build_id) or None))


def _text(data: bytes) -> str:
    return data[: limits.LINE_BYTES].decode("utf-8", "replace")
