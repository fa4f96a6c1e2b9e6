"""What /proc tells of the command's processes. Each can end at any moment, and then has nothing to tell."""

import io
import os
import re
import signal
import stat
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

# What a program with LeakSanitizer names, be that a part of it or a library.
_LEAK_CHECKER_NAMES = ("libasan.so", "liblsan.so", "__lsan_", "__asan_init")
_ENVIRONMENT_BYTES = 1 << 16
_PRELOADED_CHECKER = rb"(?:^|\0)LD_PRELOAD=[^\0]*[al]san[.-]"
_NO_LEAK_CHECK = rb"(?:^|\0)[AL]SAN_OPTIONS=[^\0]*detect_leaks=(?:0|false)"


def status_of(tid: int | str) -> dict[str, str]:
    try:
        text = Path(f"/proc/{tid}/status").read_bytes().decode("utf-8", "replace")
    except OSError:
        return {}
    return {key: value.strip() for key, _, value in (line.partition(":") for line in text.splitlines())}


def is_in_mask(status: dict[str, str], key: str, number: int) -> bool:
    """`key` is SigCgt for the signals that have a handler, or SigIgn for those that are ignored."""
    return bool(int(status.get(key, "0"), 16) >> number - 1 & 1)


def threads_of(pid: int) -> list[int]:
    try:
        return sorted(map(int, os.listdir(f"/proc/{pid}/task")), key=lambda tid: (tid != pid, tid))
    except OSError:
        return []


def family_of(root: int) -> dict[int, int]:
    """The parent of the process, of its descendants, and of the orphans that we trace. Parents come first."""
    names = os.listdir("/proc") if os.path.isdir("/proc/self/task") else []
    statuses = {int(name): status_of(name) for name in names if name.isdigit()}
    parents = {pid: int(status.get("PPid", 0)) for pid, status in statuses.items()}
    family = [root]
    orphans = [pid for pid, status in statuses.items() if status.get("TracerPid") == str(os.getpid())]
    for pid in family:
        family += [child for child, parent in parents.items() if parent == pid]
    return {pid: parents.get(pid, 0) for pid in (*family, *orphans)}


def kill_family(root: int) -> None:
    for pid in family_of(root):
        with suppress(OSError):
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))


def program_of(pid: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/exe")
    except OSError:
        return ""


def lacks_its_rights(program: str) -> bool:
    """The kernel does not let a traced program become another user, unless the tracer is root."""
    try:
        return os.geteuid() != 0 and bool(os.stat(program).st_mode & stat.S_ISUID)
    except OSError:
        return False


def checks_for_leaks(pid: int, program: str) -> bool:
    """LeakSanitizer uses ptrace itself as the program exits, and fails the program if another has taken that."""
    try:
        changed = os.stat(program).st_ctime_ns
        # The program waits meanwhile, and a build starts thousands.
        with io.FileIO(f"/proc/{pid}/environ") as file:
            environment = file.read(_ENVIRONMENT_BYTES)
    except OSError:
        return False
    has_checker = _has_leak_checker(program, changed) or (
        b"LD_PRELOAD=" in environment and re.search(_PRELOADED_CHECKER, environment)
    )
    return bool(has_checker) and not re.search(_NO_LEAK_CHECK, environment)


@lru_cache(maxsize=4096)
def _has_leak_checker(program: str, changed: int) -> bool:
    """`changed` only keeps a rebuilt program from being taken for the old one."""
    from crashtriage.binaries.files import BinaryFile

    image = BinaryFile(program).image()
    return image is not None and any(map(image.exports_any, _LEAK_CHECKER_NAMES))
