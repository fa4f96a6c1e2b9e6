"""Page sizes, archived symbols and baselines."""

import json
import zipfile

import pytest
from audited_builds import audit, findings_of, warning_codes
from support import BINARIES, RECORDED, run

from crashtriage import CrashtriageError


def problems_of(result):
    return [(problem.kind, problem.text) for library in result.libraries for problem in library.problems]


@pytest.mark.parametrize(
    ("library", "size", "fails"),
    [("loops/baseline", "16k", True), ("loops/baseline", "4096", False), ("loops/16k", "16KB", False),
     ("loops/16k", "64k", True), ("x86/gcc-O0/dies_always", "16k", False)],
)  # fmt: skip
def test_segments_must_be_aligned_to_the_page(builds, library, size, fails):
    result = audit(builds / library, cpus=[], page_size=size)
    assert (result.fails, result.errors) == (fails, [])


@pytest.mark.parametrize(
    ("name", "compression", "offset", "fails"),
    [("app.apk", zipfile.ZIP_STORED, 4096, True), ("app.apk", zipfile.ZIP_STORED, 16384, False),
     ("app.apk", zipfile.ZIP_DEFLATED, 4096, False), ("sdk.aar", zipfile.ZIP_STORED, 4096, False)],
)  # fmt: skip
def test_an_uncompressed_library_must_begin_at_a_page_of_its_apk(builds, tmp_path, name, compression, offset, fails):
    member = zipfile.ZipInfo("lib/x86_64/libloops.so")
    padding = offset - 30 - len(member.filename) - 4
    member.extra = b"\x35\xd9" + padding.to_bytes(2, "little") + bytes(padding)
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr(member, (builds / "loops/16k/libloops.so").read_bytes(), compression)
    problems = problems_of(audit(tmp_path / name, page_size="16k"))
    assert [(kind, "zipalign -P 16" in text) for kind, text in problems] == [("page-size", True)] * fails


@pytest.mark.parametrize(
    ("shipped", "archived", "said"),
    [
        ("baseline-stripped", "baseline", None),
        ("baseline-stripped", "baseline-stripped", "is stripped too"),
        ("baseline-stripped", "16k", "another build"),
        ("no-id-stripped", "avx2", "no build id"),
    ],
)
def test_symbols_must_be_of_the_very_build(builds, shipped, archived, said):
    problems = problems_of(audit(builds / "loops" / shipped, symbols=[str(builds / "loops" / archived)]))
    assert [(kind, said in text) for kind, text in problems] == [("symbols-missing", True)] * bool(said)


def test_symbols_with_no_build_id_pass_with_a_warning(builds):
    result = audit(builds / "loops/no-id-stripped", symbols=[str(builds / "loops/no-id")])
    assert (result.fails, warning_codes(result)) == (False, ["matched-by-name"])


def saved(folder, library, *options, encoding="utf-8"):
    (folder / "accepted.json").write_text(run("audit", library, "--json", *options).stdout, encoding)
    return str(folder / "accepted.json")


@pytest.mark.parametrize("before", ["", "-stripped"])
@pytest.mark.parametrize("after", ["", "-stripped"])
def test_a_baseline_outlasts_a_rebuild_but_accepts_nothing_new(builds, tmp_path, before, after):
    baseline = saved(tmp_path, builds / f"loops/avx2{before}", "--cpu", "x86-64-v2")
    old, moved, grown = (
        audit(builds / f"loops/{name}{after}", strict=True, baseline=baseline)
        for name in ("avx2", "avx2-moved", "avx2-grown")
    )
    assert findings_of(old)[0].addresses != findings_of(moved)[0].addresses
    assert not moved.fails
    new = [finding for finding in findings_of(grown) if finding.fails]
    assert len(new) == len(findings_of(grown)) - len(findings_of(old)) > 0


def test_a_baseline_does_not_accept_what_has_lost_its_guard(builds, tmp_path):
    baseline = saved(tmp_path, builds / "x86_64/gcc-O0/lives_behind_a_check", "--cpu", "x86-64-v2")
    assert audit(builds / "x86_64/gcc-O0/dies_always", baseline=baseline).fails


def test_a_baseline_follows_a_librarys_version_but_not_another_name(builds, tmp_path):
    for name in ("libfoo-0123abcd.so.1.2", "libfoo-9876fedc.so.1.3", "libbar.so"):
        (tmp_path / name).write_bytes((builds / "loops/avx2/libloops.so").read_bytes())
    options = ["--cpu", "x86-64-v2", "--page-size", "16k"]
    baseline = saved(tmp_path, tmp_path / "libfoo-0123abcd.so.1.2", *options, encoding="utf-16")
    assert not audit(tmp_path / "libfoo-9876fedc.so.1.3", page_size="16k", baseline=baseline).fails
    assert audit(tmp_path / "libbar.so", baseline=baseline).fails


def test_the_first_releases_json_serves_as_a_baseline():
    result = audit(BINARIES / "arm/libguards.so", cpus=["cortex-a9"], baseline=str(RECORDED / "audit-v1.json"))
    assert ([finding.reach for finding in findings_of(result)], result.fails) == (["at-load", "guarded"], False)


@pytest.mark.parametrize("text", ["", "[]", json.dumps({"crashes": []}), json.dumps({"cpu": "x", "libraries": [1]})])
def test_another_file_is_refused_as_a_baseline(tmp_path, text):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(CrashtriageError, match="is not the output of"):
        audit(BINARIES, baseline=str(tmp_path / "other.json"))
