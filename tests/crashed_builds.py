"""The recordings of fixtures/record_pointers.py: for each build, a zip of the library and of each case's tombstone."""

import zipfile
from functools import cache

from support import ROOT, checked

import crashtriage
from crashtriage.output import json_view

FOLDER = ROOT / "fixtures" / "pointers"


def builds(program):
    return sorted(path.stem for path in FOLDER.glob(f"{program}-*.zip"))


def member(build, name):
    with zipfile.ZipFile(FOLDER / f"{build}.zip") as archive:
        return archive.read(name)


def report_of(build, case):
    return member(build, f"{case}.txt").decode()


@cache
def _analyzer(build):
    return crashtriage.Analyzer(symbols=FOLDER / f"{build}.zip")


def analyzed(build, report):
    (crash,) = _analyzer(build).text(report)
    assert [warning for warning in crash.warnings if warning.code != "matched-by-name"] == []
    return crash


def crash_of(build, case):
    return analyzed(build, report_of(build, case))


def as_json(crash):
    return checked(json_view.line(crash))
