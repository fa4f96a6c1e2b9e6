"""Times commands against each other."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

CRASHTRIAGE = str(Path(sys.executable).with_name("crashtriage"))


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def once(command, stdin=None, statuses=(0, 3)):
    # A child's peak memory starts at its parent's, so a small process stands between this one and the command.
    helper = (
        "import os, subprocess, sys, time; start = time.perf_counter();"
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)\n"
        "while child.stdout.read(1 << 20): pass\n"
        "_, status, usage = os.wait4(child.pid, 0);"
        "print(time.perf_counter() - start, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))"
    )
    done = subprocess.run(
        [sys.executable, "-S", "-c", helper, *map(str, command)], input=stdin or b"", capture_output=True, check=True
    )
    seconds, megabytes, status = done.stdout.split()
    if int(status) not in statuses:
        raise RuntimeError(f"{command} exited with {int(status)}")
    return Cost(float(seconds), float(megabytes))


def compare(ours, theirs, runs, their_input=None):
    """The pair of runs with the median ratio. They take turns, so that a change in the machine's load falls on both."""
    pairs = [(once(ours), once(theirs, their_input)) for _ in range(runs + 1)][1:]
    return sorted(pairs, key=lambda pair: pair[0].seconds / pair[1].seconds)[runs // 2]


def report(work, ours, baseline_name, baseline, most=None, least_speedup=None, megabytes=None):
    ratio = ours.seconds / baseline.seconds
    holds = (ratio <= most if most else 1 / ratio >= least_speedup) and (not megabytes or ours.megabytes < megabytes)
    result = (
        f"{ratio:.2f} times as long (at most {most})"
        if most
        else f"{1 / ratio:.1f} times as fast (at least {least_speedup})"
    )
    memory = f", {ours.megabytes:.0f} MB" + (f" (under {megabytes})" if megabytes else "")
    print(
        f"{'holds ' if holds else 'MISSED'} {work}: {ours.seconds:.3f} s against {baseline.seconds:.3f} s for {baseline_name}: {result}{memory}",
        flush=True,
    )
    return holds
