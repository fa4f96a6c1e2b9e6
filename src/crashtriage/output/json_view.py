"""A crash as JSON. schema.json describes it; its keys and their meanings never change within a schema version."""

import json
from collections.abc import Iterable
from typing import Any

from crashtriage import __version__
from crashtriage.errors import InputError
from crashtriage.model import Crash, Frame, Instruction, Verdict

SCHEMA_VERSION = 1
Json = dict[str, Any]


def document(crashes: Iterable[Crash], errors: list[InputError]) -> str:
    """One crash a line, since Python's encoder is many times slower when it indents."""
    rows = ",\n".join(f"    {json.dumps(crash_json(crash))}" for crash in crashes)
    tool = json.dumps({"name": "crashtriage", "version": __version__})
    return (
        f'{{\n  "schema_version": {SCHEMA_VERSION},\n  "tool": {tool},\n'
        + (f'  "crashes": [\n{rows}\n  ],\n' if rows else '  "crashes": [],\n')
        + f'  "errors": {json.dumps(errors_json(errors))}\n}}\n'
    )


def errors_json(errors: list[InputError]) -> list[Json]:
    return [{"path": error.path, "text": error.text} for error in errors]


def line(crash: Crash) -> str:
    return json.dumps({"schema_version": SCHEMA_VERSION} | crash_json(crash)) + "\n"


def crash_json(crash: Crash) -> Json:
    signal, access = crash.signal, crash.access
    return {
        "source": _fields(crash.source, "path", "member", "first_line", "last_line"),
        "format": crash.format,
        "arch": crash.arch,
        "timestamp": crash.timestamp,
        "verdict": _verdict(crash.verdict),
        "alternatives": [_verdict(verdict) for verdict in crash.alternatives],
        "device": _fields(crash.device, "fingerprint", "os_version", "cpu"),
        "process": _fields(crash.process, "name", "pid", "tid", "thread"),
        "signal": {"name": signal.name, "code": signal.code, "fault_address": address(signal.fault_address)},
        "message": crash.message,
        "registers": {name: hex(value) for name, value in crash.registers.items()},
        "frames": [_frame(frame) for frame in crash.frames],
        "frames_omitted": crash.frames_omitted,
        "stacks": [{"role": role, "frames": [_frame(frame) for frame in frames]} for role, frames in crash.stacks],
        "blame": crash.blame,
        "java_caller": crash.java_caller,
        "source_lines": [
            {"line": shown.number, "text": shown.text, "is_blamed": shown.is_blamed} for shown in crash.source_lines
        ],
        "instruction": crash.instruction and _instruction(crash.instruction),
        "access": access and _fields(access, "kind", "size", "base", "offset"),
        "candidates": [
            _instruction(found)
            | {"module": found.module, "address": address(found.address), "function": found.function}
            for found in crash.candidates
        ],
        "signature": crash.signature._asdict(),
        "warnings": [notice._asdict() for notice in crash.warnings],
    }


def address(value: int | None) -> str | None:
    return None if value is None or value < 0 else hex(value)


def _fields(record: object, *names: str) -> Json:
    return {name: getattr(record, name) for name in names}


def _frame(frame: Frame) -> Json:
    return {
        "number": frame.number,
        "pc": address(frame.pc),
        "elf_address": address(frame.elf_address),
        "module": frame.module,
        "path": frame.path,
        "build_id": frame.build_id,
        "function": frame.function,
        "file": frame.file,
        "line": frame.line,
        "inlines": [inline._asdict() for inline in frame.inlines],
        "symbols": frame.symbols,
        "symbols_note": frame.symbols_note,
    }


def _instruction(instruction: Instruction) -> Json:
    encoded = instruction.bytes.hex() if instruction.bytes else None
    return {"text": instruction.text, "bytes": encoded} | _fields(instruction, "kind", "extension", "origin")


def _verdict(verdict: Verdict) -> Json:
    return _fields(verdict, "cause", "confidence", "summary") | {
        "evidence": [evidence._asdict() for evidence in verdict.evidence],
        "next_steps": verdict.next_steps,
        "link": verdict.link,
    }
