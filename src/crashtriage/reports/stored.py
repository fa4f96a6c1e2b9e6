"""Reads our own JSON and JSONL back into the model, with the verdicts that they hold."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from crashtriage import limits, model
from crashtriage.errors import InputError
from crashtriage.model import Crash, Frame, Instruction, Source, Verdict
from crashtriage.reports.inputs import OnError

T = TypeVar("T")
_NEWEST_SCHEMA = 1
_opening = re.compile(rb'\s*\{\s*"(?:schem|crashes|access)')


def is_stored(head: bytes) -> bool:
    """Our first key, or the first after a tool such as `jq -S` has sorted them."""
    return _opening.match(head) is not None


def read_stored(source: Source, chunks: Iterator[bytes], on_error: OnError) -> Iterator[Crash]:
    """Takes any number of documents and lines, one after another, as `cat` makes of shards."""
    pending: list[bytes] = []
    size, first_line = 0, 1
    for number, line in enumerate(_lines(chunks), 1):
        if pending and line.startswith(b"{"):
            yield from _crashes(source, first_line, b"".join(pending), on_error)
            pending, size, first_line = [], 0, number
        pending.append(line)
        if (size := size + len(line)) > limits.STORED_JSON_BYTES:
            most = limits.STORED_JSON_BYTES >> 20
            on_error(InputError(source.name, f"a JSON document is larger than the limit of {most} MB; use -f jsonl"))
            return
    yield from _crashes(source, first_line, b"".join(pending), on_error)


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    partial = bytearray()
    for chunk in chunks:
        *lines, rest = chunk.split(b"\n")
        for line in lines:
            yield bytes(partial) + line + b"\n"
            partial.clear()
        partial += rest
        if len(partial) > limits.STORED_JSON_BYTES:
            break
    yield bytes(partial)


def _crashes(source: Source, line: int, text: bytes, on_error: OnError) -> Iterator[Crash]:
    if not text.strip():
        return
    try:
        document = _Record(json.loads(text.decode("utf-8", "replace")))
        if document.need("schema_version", int) > _NEWEST_SCHEMA:
            raise ValueError("it was written by a newer release")
        records = document.records("crashes") if "crashes" in document.fields else [document]
        yield from [_crash(record) for record in records]
    except (ValueError, RecursionError) as error:
        detail = f"{error.msg}; is it cut short?" if isinstance(error, json.JSONDecodeError) else error
        on_error(InputError(source.name, f"the JSON at line {line} is not a readable verdict: {detail}"))


class _Record:
    """A JSON object whose values are checked as they are taken. A key that is missing is null."""

    def __init__(self, fields: Any) -> None:
        if not isinstance(fields, dict):
            raise ValueError("an object was expected")
        self.fields = fields

    def get(self, key: str, kind: type[T]) -> T | None:
        value = self.fields.get(key)
        if value is not None and type(value) is not kind:
            raise ValueError(f"`{key}` is of the wrong type")
        return value

    def need(self, key: str, kind: type[T]) -> T:
        if (value := self.get(key, kind)) is None:
            raise ValueError(f"`{key}` is missing")
        return value

    def text(self, key: str) -> Any:
        return self.get(key, str)

    def number(self, key: str) -> int | None:
        return self.get(key, int)

    def address(self, key: str) -> int | None:
        return None if self.text(key) is None else int(self.text(key), 16)

    def record(self, key: str) -> "_Record":
        return _Record(self.get(key, dict) or {})

    def records(self, key: str) -> list["_Record"]:
        return [_Record(item) for item in self.get(key, list) or ()]

    def texts(self, key: str) -> list[str]:
        return [_Record({key: item}).need(key, str) for item in self.get(key, list) or ()]


def _crash(stored: _Record) -> Crash:
    source, device, process, signal, access, signature, registers = map(
        stored.record, ("source", "device", "process", "signal", "access", "signature", "registers")
    )
    place = Source(
        source.need("path", str), source.text("member"), source.number("first_line"), source.number("last_line")
    )
    crash = Crash(place, stored.need("format", str), stored.text("arch"), stored.text("timestamp"), is_stored=True)
    crash.device = model.Device(*map(device.text, ("fingerprint", "os_version", "cpu")))
    crash.process = model.Process(
        process.text("name"), process.number("pid"), process.number("tid"), process.text("thread")
    )
    crash.signal = model.Signal(signal.text("name"), signal.text("code"), signal.address("fault_address"))
    crash.message, crash.java_caller = stored.text("message"), stored.text("java_caller")
    crash.registers = {name: registers.address(name) or 0 for name in registers.fields}
    crash.frames = [_frame(frame) for frame in stored.records("frames")]
    crash.frames_omitted, crash.blame = stored.number("frames_omitted") or 0, stored.number("blame")
    if crash.blame is not None and not 0 <= crash.blame < len(crash.frames):
        raise ValueError("`blame` is not one of the frames")
    for frame in crash.frames[: crash.blame]:
        frame.is_runtime = True
    crash.stacks = [
        model.Stack(stack.need("role", str), [_frame(frame) for frame in stack.records("frames")])
        for stack in stored.records("stacks")
    ]
    crash.source_lines = [
        model.SourceLine(line.need("line", int), line.need("text", str), bool(line.get("is_blamed", bool)))
        for line in stored.records("source_lines")
    ]
    crash.instruction = _instruction(stored.record("instruction")) if stored.get("instruction", dict) else None
    crash.candidates = [_instruction(candidate) for candidate in stored.records("candidates")]
    if access.fields:
        crash.access = model.Access(
            access.text("kind"), access.number("size"), access.text("base"), access.number("offset")
        )
    crash.signature = model.Signature(
        signature.need("version", int), signature.need("id", str), tuple(signature.texts("frames"))
    )
    crash.verdict, *crash.alternatives = map(_verdict, (stored.record("verdict"), *stored.records("alternatives")))
    crash.warnings = [
        model.Notice(notice.need("code", str), notice.need("text", str)) for notice in stored.records("warnings")
    ]
    return crash


def _frame(stored: _Record) -> Frame:
    frame = Frame(stored.number("number"), stored.address("pc"), stored.address("elf_address"))
    frame.module, frame.path, frame.build_id = map(stored.text, ("module", "path", "build_id"))
    frame.function, frame.file, frame.line = _location(stored)
    frame.inlines = tuple(map(_location, stored.records("inlines")))
    frame.symbols, frame.symbols_note = stored.text("symbols") or "not-found", stored.text("symbols_note")
    return frame


def _location(stored: _Record) -> model.Location:
    return model.Location(stored.text("function"), stored.text("file"), stored.number("line"))


def _instruction(stored: _Record) -> Instruction:
    encoded = bytes.fromhex(stored.text("bytes")) if stored.text("bytes") else None
    described = map(stored.text, ("kind", "extension", "origin"))
    instruction = Instruction(stored.need("text", str), encoded, *described)
    instruction.address, instruction.module, instruction.function = (
        stored.address("address"),
        stored.text("module"),
        stored.text("function"),
    )
    return instruction


def _verdict(stored: _Record) -> Verdict:
    if stored.text("confidence") not in ("confirmed", "likely", "possible"):
        raise ValueError("`confidence` is none of confirmed, likely and possible")
    evidence = [model.Evidence(item.need("text", str), item.number("line")) for item in stored.records("evidence")]
    return Verdict(
        stored.need("cause", str),
        stored.text("confidence"),
        stored.need("summary", str),
        evidence,
        stored.texts("next_steps"),
        stored.text("link"),
    )
