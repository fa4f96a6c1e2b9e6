"""The traits of a report that decide which advice suits it."""

import re

from crashtriage.model import Crash, base_name
from crashtriage.model.reported import THREAD_NAME_LENGTH
from crashtriage.rules import ownership, phrases
from crashtriage.rules.catalogue import names

# With fewer, the report gives only the pc and the stack pointer.
_FEWEST_REGISTERS = 6
_SYSTEM_PROCESSES = ("/system/", "/vendor/", "/apex/", "/odm/", "/system_ext/", "system_server", "zygote")
# A name from a report goes into a command only if no shell would act on it.
_PLAIN_NAME = r"[\w./][\w.+/@:-]{0,119}"


def traits_of(crash: Crash) -> set[str]:
    """The platform, the architecture, the tool, and those of the names below that hold."""
    facts, blamed, frames = crash.facts, crash.blamed_frame, crash.frames
    modules = {frame.module or "" for frame in frames}
    functions = [frame.function for frame in frames if frame.function]
    roles = {stack.role for stack in crash.stacks}
    is_foreign = crash.owner in ("system", "driver")
    wheel = ownership.wheel_of(crash)
    is_packaged = facts.platform == "linux" and blamed is not None and ownership.is_from_distribution(blamed)
    holds = {
        # What the report holds, and what the user gave.
        "frames": frames,
        "callers": len(frames) > 1,
        # So little is known that a stack is the thing to ask for.
        "bare": not frames and not crash.message and not crash.script_frames,
        "threads": crash.other_threads,
        "java-stack-only": crash.java_frames and not frames and not crash.signal.name,
        "script": crash.script_frames or facts.python_state,
        "test": any("pytest" in (frame.file or "") for frame in crash.script_frames),
        "blame": blamed,
        "name": blamed and blamed.function,
        "line": blamed and blamed.line,
        "thrower": blamed and any("throw" in (frame.function or "").lower() for frame in frames[: crash.blame]),
        "signal": crash.signal.name,
        "address": crash.signal.fault_address is not None,
        "message": crash.message,
        "log": crash.log,
        "registers": len(crash.registers) >= _FEWEST_REGISTERS,
        "instruction": crash.instruction,
        "map": crash.mappings,
        "origin": facts.origin,
        "cpu": crash.cpu,
        "cpu-model": crash.cpu_listing,
        "binaries": crash.has_binaries,
        "checker": facts.checker,
        "memory": facts.is_from_memory,
        "run": facts.was_run_by_us,
        # What ran.
        "python": "python" in roles or facts.is_python or any("python" in module.lower() for module in modules),
        "java": facts.printer == "hotspot" or "libjvm.so" in modules,
        "go": blamed and blamed.language == "go",
        "rust": blamed and blamed.language == "rust",
        "jni": any(name.startswith("Java_") for name in functions),
        "32-bit": crash.pointer_bits == 32,
        # Whose code it is.
        "foreign": is_foreign,
        "system-process": is_system_process(crash),
        "app-frames": is_foreign and ownership.last_call(crash),
        "wheel": wheel,
        "packaged": is_packaged,
        "rebuildable": not (is_foreign or wheel or is_packaged),
    }
    named = (facts.platform, facts.printer, facts.checker, crash.arch)
    return {trait for trait, value in holds.items() if value} | {name for name in named if name}


def runs_on_musl(crash: Crash) -> bool:
    if crash.facts.platform != "linux" or any(frame.module == "libc.so.6" for frame in crash.frames):
        return False
    by_frames = ("musl" in (frame.module or "") or frame.file in names("musl_files") for frame in crash.frames)
    return bool(crash.facts.musl) or any(by_frames)


def is_system_process(crash: Crash) -> bool:
    """It is one of Android's own, so no app ran in it."""
    name = crash.process.name or ""
    return crash.facts.platform == "android" and name.startswith(_SYSTEM_PROCESSES) and "app_process" not in name


def placeholders_of(crash: Crash) -> dict[str, str]:
    """What stands for each `{name}` in a step."""
    blamed, process = crash.blamed_frame, crash.process
    wheel = ownership.wheel_of(crash)
    # The kernel cuts a longer name to this length.
    is_cut = len(process.name or "") == THREAD_NAME_LENGTH and "/" not in str(process.name)
    at = ""
    if blamed:
        _, file, line = blamed.innermost
        at = f" at {base_name(file)}:{line}" if file and line else f" in {phrases.name_of(blamed)}"
    return GENERAL_PLACEHOLDERS | {
        name: phrases.without_backticks(value)
        for name, value in {
            "at": at,
            "module": blamed and not (blamed.module or "").endswith(".apk") and blamed.module,
            "program": not is_cut and _plain(process.name),
            "package": _plain(process.name) if "." in (process.name or "") else None,
            "pid": process.pid and str(process.pid),
            "wheel": wheel,
        }.items()
        if value
    }


GENERAL_PLACEHOLDERS = {
    "at": "", "module": "the library", "program": "PROGRAM", "package": "PACKAGE", "pid": "PID", "wheel": "PACKAGE",
}  # fmt: skip


def _plain(name: str | None) -> str | None:
    return name if name and re.fullmatch(_PLAIN_NAME, name) else None
