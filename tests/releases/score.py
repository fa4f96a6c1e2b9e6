"""Audits the public releases in releases.csv, and prints how the audit's word compares with what they really do.

It needs pip, npm and apt, the extra `emulate`, and 3 GB for the downloads. docs/audit.md has the method. It exits with
1 if a healthy release fails, or if a release cannot be fetched or audited.
"""

import argparse
import json
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fetching import TABLE, fetch, releases

WAYS = ("audit", "--emulate", "--strict")


def audit(file, cpu, *options):
    """Its findings, each with the name of its library."""
    command = [sys.executable, "-m", "crashtriage", "audit", file, "--cpu", cpu, "--json", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 3):
        raise subprocess.CalledProcessError(done.returncode, command, stderr=done.stderr)
    libraries = json.loads(done.stdout)["libraries"]
    return [(library["path"], finding) for library in libraries for finding in library["findings"]]


def try_release(release, cache):
    """Whether it fails in each way, and a remark. None if it could not be tried."""
    try:
        file, start = fetch(release, cache), time.monotonic()
        strict = audit(file, release.cpu, "--strict")
        middle = time.monotonic()
        emulated = audit(file, release.cpu, "--emulate")
    except subprocess.CalledProcessError as error:
        return None, error.stderr.strip().rpartition("\n")[2]
    fails = {
        "audit": any(finding["reach"] in ("at-load", "at-start") for _, finding in strict),
        "--emulate": any(finding["fails"] for _, finding in emulated),
        "--strict": any(finding["fails"] for _, finding in strict),
    }
    name, _, address = release.dies_at.rpartition("+")
    there = [finding for path, finding in emulated if path.endswith(name) and address in finding["addresses"]]
    remarks = [f"{middle - start:.0f} s, {time.monotonic() - middle:.0f} s"]
    remarks += ["emulation faults"] if any(finding["emulated"] for _, finding in emulated) else []
    remarks += ["at the real address"] if any(finding["emulated"] == address for finding in there) else []
    remarks += [f"the real fault is {finding['reach']}" for finding in there]
    return fails, "; ".join(remarks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="a folder for the downloads, which are kept")
    parser.add_argument("--table", default=TABLE)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the names of the releases to try")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    chosen = [release for release in releases(options.table) if any(part in release.title for part in options.only)]
    matrix, untried = Counter(), 0
    # Downloads go one at a time, since apt locks its lists.
    for release in chosen:
        try:
            fetch(release, options.cache)
        except subprocess.CalledProcessError:
            print(f"cannot fetch {release.title}", file=sys.stderr)
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(lambda release: try_release(release, options.cache), chosen)
        for release, (fails, remark) in zip(chosen, results, strict=True):
            truth = "broken" if release.dies_at else "healthy"
            words = ["?" if not fails else "FAIL" if fails[way] else "pass" for way in WAYS]
            print(f"{truth:8} {' '.join(words):15} {release.title} on {release.cpu}: {remark}", flush=True)
            matrix.update((way, truth, fails[way]) for way in WAYS if fails)
            untried += not fails
    print(f"\n{'':10} {'broken, fails':>14} {'broken, passes':>15} {'healthy, fails':>15} {'healthy, passes':>16}")
    for way in WAYS:
        counts = [matrix[way, truth, fails] for truth in ("broken", "healthy") for fails in (True, False)]
        print(f"{way:10} {counts[0]:14} {counts[1]:15} {counts[2]:15} {counts[3]:16}")
    return bool(untried or matrix["audit", "healthy", True] or matrix["--emulate", "healthy", True])


if __name__ == "__main__":
    sys.exit(main())
