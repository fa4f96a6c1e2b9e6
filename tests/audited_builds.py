"""The libraries of fixtures/build_audited.py, and a short way to audit them."""

import json

from support import ROOT, checked

from crashtriage.gate.auditor import Auditor
from crashtriage.output.audit import json_view

ARCHIVE = ROOT / "fixtures" / "audit" / "builds.tar.xz"
# What qemu has shown of each.
DIES = json.loads((ARCHIVE.parent / "dies.json").read_text())
OLD_CPUS = {"arm64": "cortex-a53", "arm": "cortex-a9", "x86_64": "x86-64-v2", "x86": "x86-64-v2"}


def audit(*paths, cpus=("x86-64-v2",), **options):
    """Its JSON is held to the schema."""
    result = Auditor(cpus=cpus, **options).audit([str(path) for path in paths])
    checked("".join(json_view.pieces(result)))
    return result


def findings_of(result):
    return [finding for library in result.libraries for finding in library.findings]


def warning_codes(result):
    return [warning.code for owner in (*result.libraries, result) for warning in owner.warnings]
