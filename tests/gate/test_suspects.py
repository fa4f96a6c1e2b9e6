"""`analyze` on a SIGILL that shows no instruction, with the libraries under -s."""

import pytest
from audited_builds import audit, findings_of
from support import crash_in, evidence_of, verdict_of, warnings_of, zipped

SHELL = "$ ./start\nIllegal instruction (core dumped)\n"
GDB = "Program received signal SIGILL, Illegal instruction.\n"
PYTHON = """\
Fatal Python error: Illegal instruction

Current thread 0x00007f3c1a2b1740 (most recent call first):
{}  File "/srv/venv/lib/python3.11/site-packages/{}/__init__.py", line 4 in <module>
  File "/srv/job.py", line 1 in <module>
"""
IMPORTING = """\
  File "<frozen importlib._bootstrap>", line 241 in _call_with_frames_removed
  File "<frozen importlib._bootstrap_external>", line 1233 in create_module
"""
CPU = "cortex-a53"


@pytest.fixture
def library(builds):
    return builds / "arm64/gcc-O2-stripped/dies_always/libcase.so"


@pytest.fixture
def address(library):
    return findings_of(audit(library, cpus=[CPU]))[0].addresses[0]


def test_the_page_offset_singles_it_out_in_a_plain_gdb_stack(library, address):
    crash = crash_in(
        f"{GDB}#0  {0xFFFFF7D30000 + address:#018x} in ?? () from /opt/libcase.so\n", symbols=library, cpu=CPU
    )
    assert (verdict_of(crash), crash.instruction.address, warnings_of(crash)) == (
        ("isa-mismatch", "likely"),
        address,
        [],
    )


@pytest.mark.parametrize(("distance", "module"), [(4, "libcase.so"), (0, "libother.so")])
def test_another_place_is_not_taken_for_it(library, address, distance, module):
    report = f"{GDB}#0  {0xFFFFF7D30000 + address + distance:#018x} in ?? () from /opt/{module}\n"
    crash = crash_in(report, symbols=library, cpu=CPU)
    assert (crash.verdict.cause, crash.instruction, crash.candidates) == ("illegal-instruction", None, [])


def test_the_functions_name_singles_it_out(builds):
    report = f"{GDB}#0  halve (out=0x5000, a=0x6000, b=0x7000, count=64) at loops.c:14\n"
    crash = crash_in(report, symbols=builds / "loops/avx2", cpu="nehalem")
    assert verdict_of(crash) == ("isa-mismatch", "likely")
    assert ({each.function for each in crash.candidates}, crash.instruction) == ({"halve"}, None)
    assert crash_in(report, symbols=builds / "loops/avx2", cpu="haswell").verdict.cause == "illegal-instruction"


def test_the_start_up_path_singles_it_out_for_the_shells_line(library, address):
    crash = crash_in(SHELL, symbols=library, cpu=CPU)
    assert (verdict_of(crash), crash.instruction.address, crash.arch) == (("isa-mismatch", "likely"), address, "arm64")
    assert "constructor > " in evidence_of(crash)
    assert [step for step in crash.verdict.next_steps if " -s" in step or "with --cpu" in step] == []


def test_with_no_cpu_it_is_only_possible(library):
    assert verdict_of(crash_in(SHELL, symbols=library)) == ("isa-mismatch", "possible")


def test_guarded_code_is_no_suspect(builds):
    crash = crash_in(SHELL, symbols=builds / "arm64/gcc-O2-stripped/lives_behind_a_cached_flag", cpu=CPU)
    assert (crash.verdict.cause, crash.candidates) == ("illegal-instruction", [])


@pytest.mark.parametrize(
    ("frames", "package", "cause"),
    [
        (IMPORTING, "ocr", "isa-mismatch"),
        (IMPORTING, "other", "illegal-instruction"),
        ("", "ocr", "illegal-instruction"),
    ],
)
def test_start_up_code_counts_only_while_its_own_package_is_imported(library, tmp_path, frames, package, cause):
    (tmp_path / "ocr.whl").write_bytes(zipped({"ocr/_native.so": library.read_bytes()}))
    assert crash_in(PYTHON.format(frames, package), symbols=tmp_path / "ocr.whl", cpu=CPU).verdict.cause == cause


def test_an_addons_init_is_no_suspect_while_python_imports(builds):
    addon = builds / "arm64/gcc-O0/dies_in_an_addon"
    assert crash_in(SHELL, symbols=addon, cpu=CPU).verdict.cause == "isa-mismatch"
    assert crash_in(PYTHON.format(IMPORTING, "ocr"), symbols=addon, cpu=CPU).verdict.cause == "illegal-instruction"


@pytest.mark.parametrize(
    ("case", "cause"), [("dies_always", "isa-mismatch"), ("lives_by_a_table", "illegal-instruction")]
)
def test_a_lone_address_singles_out_only_what_has_no_guard(builds, case, cause):
    folder = builds / "arm64/gcc-O0" / case
    address = 0x7A1C040000 + findings_of(audit(folder, cpus=[CPU]))[0].addresses[0]
    report = f"Fatal signal 4 (SIGILL), code 1 (ILL_ILLOPC), fault addr {address:#x} in tid 7 (a)"
    crash = crash_in(report, symbols=folder, cpu=CPU)
    assert (crash.verdict.cause, len(crash.candidates)) == (cause, 1)
