"""Imports point one way, and each stage keeps to its job."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from support import fixture

import crashtriage

PACKAGE = Path(crashtriage.__file__).parent
FOUNDATION = {"model", "errors", "limits", "names", "archives", "encoding", "__version__"}
STAGES = {"reports", "symbols", "isa", "rules"}
MAY_IMPORT = {
    "cli": {
        "pipeline",
        "annotation",
        "grouping",
        "redaction",
        "output",
        "reports.inputs",
        "reports.pipe",
        "isa.audit",
        "isa.cpus",
        "rules.catalogue",
    },
    "pipeline": {*STAGES, "redaction"},
    "annotation": {"reports", "symbols", "output.wording"},
    "isa": {"symbols"},
    "rules": {"isa.tables"},
    "__init__": {"pipeline"},
    "__main__": {"cli"},
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{name.name}" for name in node.names)
        elif isinstance(node, ast.Import):
            yield from (name.name for name in node.names)


@pytest.mark.parametrize(
    "part", sorted(path.stem for path in PACKAGE.iterdir() if path.suffix == ".py" or (path / "__init__.py").exists())
)
def test_imports_point_one_way(part):
    allowed = set() if part == "model" else {part, *FOUNDATION, *MAY_IMPORT.get(part, ())}
    files = (PACKAGE / part).rglob("*.py") if (PACKAGE / part).is_dir() else [PACKAGE / f"{part}.py"]
    ours = {
        name.removeprefix("crashtriage.")
        for file in files
        for name in imports_of(file)
        if name.startswith("crashtriage.")
    }
    assert {name for name in ours if not f"{name}.".startswith(tuple(f"{prefix}." for prefix in allowed))} == set()


def test_no_rule_asks_which_reader_ran():
    assert [file.name for file in (PACKAGE / "rules").glob("*.py") if "crash.format" in file.read_text("utf-8")] == []


def test_a_plain_run_loads_no_heavy_library():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "crashtriage",
        "analyze",
        "--json",
        fixture("arm64-plain-abort"),
    ]
    loaded = {
        line.rpartition("|")[2].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "click" in loaded
    assert not loaded & {"rich", "capstone", "elftools", "google.protobuf", "zipfile"}
