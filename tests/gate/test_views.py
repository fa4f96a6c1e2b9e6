"""An audit as text, Markdown and SARIF."""

import shutil

import pytest
from markdown_it import MarkdownIt
from support import checked, run, run_that_github_takes, zipped


def test_the_text_of_many_failures_fits_a_screen(builds):
    lines = run("audit", builds / "x86_64", builds / "loops", "--cpu", "x86-64-v2", "--strict").stdout.splitlines()
    assert lines[0].startswith("FAIL")
    assert len(lines) < 70


def test_an_output_file_gets_the_format_and_the_terminal_the_text(builds, tmp_path):
    done = run("audit", builds / "loops/avx2", "--cpu", "x86-64-v2", "--json", "-o", tmp_path / "out.json")
    assert (done.returncode, done.stdout[:4]) == (3, "FAIL")
    assert checked((tmp_path / "out.json").read_text())["libraries"][0]["fails"]


def test_an_output_file_never_replaces_a_library(builds, tmp_path):
    library = shutil.copy(builds / "loops/avx2/libloops.so", tmp_path)
    assert run("audit", tmp_path, "--cpu", "x86-64-v2", "-o", library).returncode == 2
    assert (tmp_path / "libloops.so").read_bytes().startswith(b"\x7fELF")


def test_a_sarif_alert_lies_in_the_source_and_outlasts_a_rebuild(builds):
    outputs = (
        run("audit", builds / "loops" / name, "--cpu", "x86-64-v2", "-f", "sarif") for name in ("avx2", "avx2-moved")
    )
    before, after = (run_that_github_takes(done.stdout)["results"] for done in outputs)
    assert [result["partialFingerprints"] for result in before] == [result["partialFingerprints"] for result in after]
    assert before[0]["level"] == "error"
    assert before[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].endswith("loops.c")


@pytest.mark.parametrize("form", ["text", "markdown", "sarif"])
def test_names_from_a_package_stay_text(builds, tmp_path, form):
    library = (builds / "x86_64/gcc-O0/dies_always/libcase.so").read_bytes().replace(b"\0fast\0", b"\0`<b>\0")
    name = "\x1b[31m<img src=x>`[a](http:b)\n# @team.so"
    (tmp_path / "a.whl").write_bytes(zipped({name: library, f"2{name}": library[:900]}))
    output = run("audit", tmp_path / "a.whl", "--cpu", "x86-64", "--page-size", "16k", "-f", form).stdout
    assert "<b>" in output
    assert "\x1b" not in output
    if form == "markdown":
        page = MarkdownIt().render(output)
        assert [tag for tag in ("<img", "<a ", "<b>", "<h1") if tag in page] == []
