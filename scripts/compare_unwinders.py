"""Compares every thread's frames with eu-stack's for a core, and with minidump_stackwalk's for a minidump.

    python scripts/compare_unwinders.py DUMP...

It exits with 1 if a stack differs. Where the other tool gives up early, or goes on by scanning, the frames up to
there are compared. minidump_stackwalk is given SYMBOLS, if that variable is set.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import crashtriage


def ours(path: Path) -> list[list[crashtriage.Frame]]:
    (crash,) = crashtriage.analyze(path)
    return [crash.frames, *(frames for role, frames in crash.stacks if role == "thread")]


def by_eu_stack(path: Path) -> list[list[int]]:
    printed = subprocess.run(["eu-stack", "-q", "-n0", f"--core={path}"], capture_output=True, text=True).stdout
    threads = printed.split("\nTID ")[1:]
    return [[int(pc, 16) for pc in re.findall(r"(?m)^#\d+ +(0x\w+)", thread)] for thread in threads]


def by_stackwalk(path: Path) -> list[list[int]]:
    command = ["minidump_stackwalk", str(path), os.environ.get("SYMBOLS", "")]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    threads = (thread.partition("stack scanning") for thread in printed.split("\nThread ")[1:])
    stacks = [(re.findall(r"\b[er]?(?:ip|pc) = (0x\w+)", sure), bool(scanned)) for sure, scanned, _ in threads]
    return [[int(pc, 16) for pc in (pcs[:-1] if ends_in_a_guess else pcs)] for pcs, ends_in_a_guess in stacks]


def compare(path: Path) -> bool:
    with path.open("rb") as file:
        theirs = by_stackwalk(path) if file.read(4) == b"MDMP" else by_eu_stack(path)
    stacks = [[frame.pc for frame in frames] for frames in ours(path)]
    equal = longer = 0
    for stack in theirs:
        matches = sorted((own for own in stacks if own[: len(stack)] == stack), key=len)
        if matches:
            stacks.remove(matches[0])
            equal += len(matches[0]) == len(stack)
            longer += len(matches[0]) > len(stack)
        else:
            print(f"  differs: {' '.join(map(hex, stack))}")
    print(f"{path.name}: {len(theirs)} threads, {sum(map(len, theirs))} frames; {equal} equal, {longer} go further")
    return bool(theirs) and not stacks and equal + longer == len(theirs)


if __name__ == "__main__":
    results = [compare(Path(argument)) for argument in sys.argv[1:]]
    sys.exit(0 if results and all(results) else 1)
