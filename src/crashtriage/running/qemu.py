"""Makes the command line that runs a program under qemu-user, as a named CPU."""

import os
import platform
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from crashtriage.dumps.linux.headers import architecture_in
from crashtriage.errors import CrashtriageError
from crashtriage.isa.cpus import known_names, machine_named
from crashtriage.isa.tables import extensions, family_of, table
from crashtriage.model import Cpu
from crashtriage.running.launch import CannotStart

# qemu's name for each architecture, and the folder in which Debian's cross-compilers keep its libraries.
_TARGETS = {
    "x86_64": ("x86_64", "/usr/x86_64-linux-gnu"), "x86": ("i386", "/usr/i686-linux-gnu"),
    "arm64": ("aarch64", "/usr/aarch64-linux-gnu"), "arm": ("arm", "/usr/arm-linux-gnueabihf"),
}  # fmt: skip
_MOST_INTERPRETERS = 4
_HEAD_BYTES = 256


class Emulation(NamedTuple):
    arch: str
    cpu: Cpu
    qemu: str
    model: str
    # The real path of the file that qemu loads, and the command that begins with that file.
    program: str
    command: list[str]
    libraries: str | None
    # What the model has and the CPU lacks.
    surplus: list[str]


def plan(command: list[str], cpu_name: str, sysroot: str | None) -> Emulation:
    """Raises CannotStart, or CrashtriageError with what to do."""
    if sys.platform != "linux":
        raise CrashtriageError("`run --cpu` needs qemu-user, which runs only on Linux; use a Linux container or VM")
    command, arch = _as_loaded(command)
    if not (cpu := machine_named(cpu_name).get(family_of(arch) or "")):
        raise CrashtriageError(f"{command[0]} is built for {arch}, which {cpu_name} does not run")
    target, cross_folder = _TARGETS[arch]
    if not (qemu := shutil.which(f"qemu-{target}") or shutil.which(f"qemu-{target}-static")):
        raise CrashtriageError(
            f"--cpu needs qemu-{target}. Install it with `apt install qemu-user`, `dnf install qemu-user` or "
            "`pacman -S qemu-user`"
        )
    is_foreign = platform.machine() != target and os.path.isdir(cross_folder)
    libraries = sysroot or os.environ.get("QEMU_LD_PREFIX") or (cross_folder if is_foreign else None)
    listing = subprocess.run([qemu, "-cpu", "help"], capture_output=True, text=True, errors="replace").stdout.split()
    model, surplus = _x86_model(cpu, listing) if cpu.family == "x86" else _arm_model(cpu, listing)
    return Emulation(arch, cpu, qemu, model, os.path.realpath(command[0]), command, libraries, surplus)


def _as_loaded(command: list[str]) -> tuple[list[str], str]:
    """qemu loads only ELF files, and what it starts runs on the real CPU. So we do what `#!` and `env` would."""
    for _ in range(_MOST_INTERPRETERS):
        path = shutil.which(command[0]) or command[0]
        head = _head_of(path)
        if not head.startswith(b"#!"):
            with suppress(ValueError):
                return [path, *command[1:]], architecture_in(head)
            break
        interpreter = os.fsdecode(head[2:].partition(b"\n")[0]).split()
        if len(interpreter) > 1 and os.path.basename(interpreter[0]) == "env":
            interpreter = interpreter[2 if interpreter[1] == "-S" else 1 :]
        command = [*interpreter, path, *command[1:]]
    raise CrashtriageError(f"{command[0]} is no program for x86 or ARM, so it cannot be run with --cpu")


def _head_of(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError as error:
        raise CannotStart(path, error) from error


def _x86_model(cpu: Cpu, listing: list[str]) -> tuple[str, list[str]]:
    """The model of that name or else the richest, less what the CPU lacks."""
    model = next((word for word in listing if word.lower() == cpu.name), "max")
    flags = {re.sub("[._]", "-", word): word for word in listing}
    lacked = (flag.replace("_", "-") for flag in _lacked_flags(cpu))
    # Without `check=off`, qemu prints a line for each feature of the model that it cannot emulate.
    return ",".join([model, "check=off", *(f"-{flags[flag]}" for flag in lacked if flag in flags)]), []


def _arm_model(cpu: Cpu, listing: list[str]) -> tuple[str, list[str]]:
    """qemu cannot turn ARM's features off one by one, so the nearest of its models is taken."""
    models = {name: machine_named(name).get(cpu.family) for name in sorted(set(listing) & set(known_names()))}
    features = {name: set(model.possible) for name, model in models.items() if model}
    features["max"] = set(extensions(cpu.family))
    nearest = min(
        features,
        key=lambda name: (name != cpu.name, len(features[name] - cpu.possible) + len(cpu.has - features[name])),
    )
    return nearest, sorted(features[nearest] - cpu.possible)


def _lacked_flags(cpu: Cpu) -> list[str]:
    return [
        each.cpuinfo for name, each in extensions(cpu.family).items() if each.cpuinfo and cpu.supports(name) is False
    ]


def make_prefix(emulation: Emulation, folder: Path) -> None:
    """qemu looks for each file under this folder first. It gets the libraries, and a /proc/cpuinfo that fits the CPU.

    The host's would have the program pick code that the CPU lacks, and so die of our own making.
    """
    for entry in Path(emulation.libraries).resolve().iterdir() if emulation.libraries else ():
        if entry.name not in ("proc", "sys", "dev", "tmp") and emulation.libraries != "/":
            (folder / entry.name).symlink_to(entry)
    (folder / "proc").mkdir()
    (folder / "proc" / "cpuinfo").write_text(_cpu_info(emulation.cpu))


def _cpu_info(cpu: Cpu) -> str:
    host, lacked = Path("/proc/cpuinfo").read_text(), set(_lacked_flags(cpu))
    if cpu.family == "x86" and "\nflags" in host:
        return re.sub(
            r"(?m)^flags.*", lambda line: " ".join(word for word in line[0].split(" ") if word not in lacked), host
        )
    facts = table("flags.toml")[cpu.family]
    had = {*facts["signs"][:2], *(extensions(cpu.family)[name].cpuinfo for name in cpu.has)}
    flags = " ".join(flag for flag in facts["order"].split() if flag in had)
    key, rest = ("flags", "") if cpu.family == "x86" else ("Features", "CPU implementer\t: 0x41\n")
    return "".join(f"processor\t: {number}\n{key}\t: {flags}\n{rest}\n" for number in range(os.cpu_count() or 1))
