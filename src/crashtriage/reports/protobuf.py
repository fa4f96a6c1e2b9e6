"""The protobuf tombstones of Android 12 and later."""

import re
from typing import Any

from crashtriage import limits
from crashtriage.model import Code, Crash, Device, Frame, Line, Mapping, Process, Source, Stack
from crashtriage.reports import signals
from crashtriage.reports.frames import set_module

# The fields that we read, by AOSP's numbers. Strings are declared as bytes, since they may be invalid UTF-8, and a map
# as the list of entries that it is on the wire. `*` marks a repeated field.
_MESSAGES = {
    "Tombstone": "1 arch int32, 2 fingerprint bytes, 4 timestamp bytes, 5 pid uint32, 6 tid uint32, 9 command *bytes, "
    "10 signal Signal, 14 abort_message bytes, 15 causes *Cause, 16 threads *ThreadEntry, 17 mappings *Mapping, "
    "18 logs *LogBuffer",
    "Signal": "1 number int32, 2 name bytes, 3 code int32, 4 code_name bytes, 8 has_address bool, 9 address uint64",
    "Cause": "1 text bytes, 2 memory_error MemoryError",
    "MemoryError": "3 heap HeapObject",
    "HeapObject": "4 allocated *Frame, 6 freed *Frame",
    "ThreadEntry": "1 tid uint32, 2 thread Thread",
    "Thread": "2 name bytes, 3 registers *Register, 4 frames *Frame, 5 dumps *Dump",
    "Register": "1 name bytes, 2 value uint64",
    "Frame": "1 pc uint64, 4 function bytes, 5 function_offset uint64, 6 file bytes, 7 file_offset uint64, "
    "8 build_id bytes",
    "Dump": "1 register bytes, 3 start uint64, 4 memory bytes",
    "Mapping": "1 start uint64, 2 end uint64, 3 offset uint64, 4 read bool, 5 write bool, 6 execute bool, 7 name bytes",
    "LogBuffer": "2 messages *LogMessage",
    "LogMessage": "1 time bytes, 2 pid uint32, 3 tid uint32, 4 priority uint32, 5 tag bytes, 6 text bytes",
}
_ARCHITECTURES = dict(enumerate(("arm", "arm64", "x86", "x86_64", "riscv64")))
_PRIORITIES = dict(enumerate("VDIWEF", start=2))


def is_tombstone(head: bytes) -> bool:
    """There is no magic number, but the architecture (unless it is 0) and the fingerprint come first."""
    return re.match(rb"\x08[\x01-\x05]\x12|\x12[\x07-\xff]\x01?[ -~]{7}", head) is not None


def read_tombstone(source: Source, data: bytes) -> Crash:
    from google.protobuf.message import DecodeError

    from crashtriage.reports.formats.android import release_in

    try:
        tombstone = _tombstone_class().FromString(data)
    except DecodeError as error:
        raise ValueError("the protobuf tombstone is damaged or cut short") from error
    if not tombstone.HasField("signal"):
        raise ValueError("the protobuf tombstone holds no signal; it may be cut short")
    crash = Crash(source, "android", _ARCHITECTURES.get(tombstone.arch), _text(tombstone.timestamp) or None)
    crash.device = Device(_text(tombstone.fingerprint) or None, release_in(_text(tombstone.fingerprint)))
    name = _text(tombstone.command[0]) if tombstone.command else None
    crash.process = Process(name, tombstone.pid or None, tombstone.tid or None)
    signal = tombstone.signal
    address = signal.address if signal.has_address else None
    crash.signal = signals.signal_at(
        Line(None, ""), _text(signal.name) or None, _text(signal.code_name) or None, address
    )
    crash.message = _text(tombstone.abort_message) or None
    crash.statements = [Line(None, text) for text in (crash.message or "").splitlines()[: limits.REPORT_ITEMS]]
    for cause in tombstone.causes[: limits.REPORT_ITEMS]:
        crash.statements.append(Line(None, f"Cause: {_text(cause.text)}"))
        heap = cause.memory_error.heap
        roles = (("freed", heap.freed), ("allocated", heap.allocated))
        crash.stacks += [Stack(role, _frames(frames)) for role, frames in roles if frames]
    for entry in tombstone.threads:
        if entry.tid == tombstone.tid:
            _read_thread(crash, entry.thread)
    crash.mappings = [_mapping(mapping) for mapping in tombstone.mappings[: limits.MAPPINGS]]
    crash.log = [
        Line(None, _text(said.text).strip(), said.pid, said.tid, _text(said.tag), _PRIORITIES.get(said.priority))
        for log in tombstone.logs
        for said in log.messages[-limits.REPORT_ITEMS :]
        if said.pid == tombstone.pid and not said.text.startswith(b"Fatal signal")
    ]
    return crash


def _read_thread(crash: Crash, thread: Any) -> None:
    crash.process.thread = _text(thread.name) or None
    crash.registers = {_text(register.name): register.value for register in thread.registers[: limits.REPORT_ITEMS]}
    crash.frames = _frames(thread.frames)
    crash.frames_omitted = len(thread.frames) - len(crash.frames)
    for dump in thread.dumps:
        index = (crash.pc or 0) - dump.start
        if dump.register in (b"pc", b"rip", b"eip") and 0 <= index < len(dump.memory):
            crash.code = Code(dump.memory, index & ~1 if crash.arch == "arm" else index, None)


def _frames(records: Any) -> list[Frame]:
    half = limits.STACK_FRAMES // 2
    frames = []
    for number in sorted({*range(min(half, len(records))), *range(max(len(records) - half, 0), len(records))}):
        record = records[number]
        frame = Frame(number, record.pc, build_id=_text(record.build_id) or None, offset_base="android")
        set_module(frame, _text(record.file))
        if record.function:
            frame.function, frame.function_offset = _text(record.function), record.function_offset
            frame.symbols = "report"
        if frame.module:
            frame.offset, frame.container_offset = record.pc, record.file_offset or None
        frames.append(frame)
    return frames


def _mapping(record: Any) -> Mapping:
    flags = zip("rwx", (record.read, record.write, record.execute), strict=True)
    permissions = "".join(letter if is_set else "-" for letter, is_set in flags)
    return Mapping(record.start, record.end, permissions, record.offset, _text(record.name))


def _text(data: bytes) -> str:
    return data[: limits.LINE_BYTES].decode("utf-8", "replace")


def _tombstone_class() -> Any:
    # Built here, and not by protoc, whose output is tied to a version of the runtime.
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    kinds = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="tombstone.proto", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = schema.message_type.add(name=message_name)
        for number, name, kind in (field.split() for field in fields.split(", ")):
            field = message.field.add(name=name, number=int(number))
            field.label = kinds.LABEL_REPEATED if kind.startswith("*") else kinds.LABEL_OPTIONAL
            if kind.lstrip("*") in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, kind.lstrip("*")
            else:
                field.type = getattr(kinds, f"TYPE_{kind.lstrip('*').upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Tombstone"))
