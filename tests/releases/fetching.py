"""Reads the table of public releases, and fetches them with pip, npm and apt."""

import csv
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

TABLE = Path(__file__).with_name("releases.csv")


class Release(NamedTuple):
    """A row of the table. docs/audit.md explains the columns."""

    source: str
    name: str
    version: str
    target: str
    python: str
    cpu: str
    dies_at: str
    basis: str

    @property
    def title(self):
        return "-".join(filter(None, (self.name.strip("@").replace("/", "-"), self.version, self.target)))


def releases(table=TABLE):
    with open(table, encoding="utf-8", newline="") as file:
        return [Release(**row) for row in csv.DictReader(file)]


def fetch(release, cache):
    """The release's file, which is downloaded only once. Raises CalledProcessError if it cannot be had."""
    folder = cache.resolve() / release.title
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        for command in _commands(release, cache.resolve()):
            subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    (file,) = folder.iterdir()
    return file


def _commands(release, cache):
    if release.source == "npm":
        return [["npm", "pack", f"{release.name}@{release.version}"]]
    if release.source == "pip":
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
        wheel = [f"--platform={release.target}", f"--python-version={release.python}"]
        return [[*pip, *wheel, f"{release.name}=={release.version}"]]
    # Lists of its own let apt fetch for another architecture without root. Debian keeps only the latest version.
    lists = cache / f"apt-lists-{release.target}"
    (lists / "partial").mkdir(parents=True, exist_ok=True)
    settings = {
        "Dir::State::Lists": lists,
        "Dir::State::status": "/dev/null",
        "Dir::Cache": lists,
        "APT::Architecture": release.target,
        "APT::Architectures": release.target,
    }
    apt = ["apt-get", *(f"-o{name}={value}" for name, value in settings.items())]
    return [[*apt, "update"], [*apt, "download", release.name]]
