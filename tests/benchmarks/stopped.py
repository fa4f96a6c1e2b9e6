"""The benchmarks of cores and of `run`. They need gdb, gcc, and a kernel that writes cores into the current folder."""

import shutil
import subprocess
import sys
from pathlib import Path

from measure import CRASHTRIAGE, Cost, compare, once, report

DEATHS = Path(__file__).parents[2] / "fixtures" / "dumps" / "x86_64" / "deaths"
THREADS_AND_A_CRASH = """
import ctypes, queue, threading
held = b"x" * {size}
for _ in range(8):
    threading.Thread(target=queue.Queue().get, daemon=True).start()
ctypes.string_at(8)
"""
# Each takes a few seconds.
HEALTHY = {
    "computing": [sys.executable, "-c", "sum(i * i for i in range(60_000_000))"],
    "system calls": ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=12000000"],
    "a line to standard error every 0.1 ms": [
        sys.executable,
        "-c",
        "import os\nfor i in range(30_000): os.write(2, b'step %d: loss %d\\n' % (i, sum(range(8000))))",
    ],
    "compiling 100 small files": [
        "sh",
        "-c",
        "for i in $(seq 100); do echo '#include <math.h>' | gcc -O2 -xc -c -o /dev/null -; done",
    ],
    "starting 3,000 processes that do nothing": ["sh", "-c", "for i in $(seq 3000); do /bin/true; done"],
}


def core_of(command, folder):
    subprocess.run(["sh", "-c", 'ulimit -c unlimited; exec "$@"', "sh", *command], cwd=folder, capture_output=True)
    return next(folder.glob("core*")).rename(folder / "dump")


def cores(folder, options):
    programs = {
        "a small C++ program": [DEATHS, "null"],
        "Python with 9 threads": [sys.executable, "-c", THREADS_AND_A_CRASH.format(size=0)],
        "Node": [shutil.which("node"), "-e", "process.abort()"],
        "Python holding 4 GB": [sys.executable, "-c", THREADS_AND_A_CRASH.format(size=4 << 30)],
    }
    for name, command in programs.items():
        if command[0]:
            core = core_of(command, folder)
            gdb = ["gdb", "-q", "-nx", "-batch", "-ex", "thread apply all bt", command[0], core]
            ours, theirs = compare([CRASHTRIAGE, "analyze", core], gdb, 9)
            yield report(f"a core of {name}", ours, "gdb", theirs, most=2, megabytes=200)
    if shutil.which("zstd"):
        subprocess.run(["zstd", "-q", "--rm", core], check=True)
        # gdb reads only a plain file, so coredumpctl unpacks one for it.
        unpacking = ["sh", "-c", 'zstd -qdf "$0" && exec "$@"', f"{core}.zst", *gdb]
        ours, theirs = compare([CRASHTRIAGE, "analyze", f"{core}.zst"], unpacking, 3)
        yield report("the last, compressed", ours, "zstd -d and gdb", theirs, most=2, megabytes=200)


def watching(folder, options):
    """The time of `run -- true` is taken off, as start-up."""
    start_up = sorted(once([CRASHTRIAGE, "run", "--", "true"]).seconds for _ in range(9))[4]
    for name, command in HEALTHY.items():
        ours, alone = compare([CRASHTRIAGE, "run", "--", *command], command, 7)
        yield report(
            f"run: {name}", Cost(ours.seconds - start_up, ours.megabytes), "the command alone", alone, most=1.05
        )
