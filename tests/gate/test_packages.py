"""Which files are audited, for which CPUs, and how often."""

import os
import shutil
import subprocess
import sys
import tarfile

import pytest
from audited_builds import audit, findings_of, warning_codes
from support import checked, run, zipped


@pytest.fixture
def libraries(builds):
    """The bytes of a library that dies, and of one that does not."""
    return tuple((builds / "loops" / name / "libloops.so").read_bytes() for name in ("avx2", "baseline"))


def wheel(folder, members):
    (folder / "a.whl").write_bytes(zipped(members))
    return folder / "a.whl"


@pytest.mark.parametrize(
    ("variant", "sibling"),
    [
        ("pkg/_core_avx2.cpython-311-x86_64-linux-gnu.so", "pkg/_core.cpython-311-x86_64-linux-gnu.so"),
        ("pkg/avx2.so", "pkg/sse4.so"),
        ("lib/libcpu-haswell.so", "lib/libcpu-x64.so"),
        ("lib/glibc-hwcaps/x86-64-v3/libfoo.so.1", "lib/libfoo.so.1"),
        ("bin/avx2/libfoo.so", "bin/generic/libfoo.so"),
    ],
)
def test_a_variant_beside_its_sibling_is_a_warning(tmp_path, libraries, variant, sibling):
    result = audit(wheel(tmp_path, {variant: libraries[0], sibling: libraries[1]}), strict=True, emulate=True)
    assert (result.fails, warning_codes(result)) == (False, ["cpu-variant"])
    assert audit(wheel(tmp_path, {variant: libraries[0], "lib/libother.so": libraries[1]})).fails


def test_a_variant_that_this_cpu_would_load_is_not_excused(tmp_path, libraries):
    assert audit(wheel(tmp_path, {"libfoo_sse4.so": libraries[0], "libfoo.so": libraries[1]})).fails


def test_a_variant_that_another_library_is_linked_to_is_not_excused(builds, tmp_path, libraries):
    user = (builds / "x86_64/gcc-O0/lives_behind_a_dependency/libcase.so").read_bytes()
    members = {"lib_h_avx.so": libraries[0], "lib_h.so": libraries[1]}
    for needed, fails in ((b"libhelper.so", False), (b"lib_h_avx.so", True)):
        result = audit(wheel(tmp_path, members | {"user.so": user.replace(b"libhelper.so", needed)}))
        assert result.libraries[0].fails == fails


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_file_is_audited_once_by_its_own_name(tmp_path, libraries):
    (tmp_path / "libfoo.so.1.2").write_bytes(libraries[0])
    (tmp_path / "libfoo.so").symlink_to("libfoo.so.1.2")
    os.link(tmp_path / "libfoo.so.1.2", tmp_path / "libother.so")
    result = audit(tmp_path, tmp_path / "libfoo.so")
    assert ([library.path for library in result.libraries], result.errors) == ([str(tmp_path / "libfoo.so.1.2")], [])


def test_the_copies_that_stand_for_links_in_a_wheel_are_audited_once(tmp_path, libraries):
    assert len(audit(wheel(tmp_path, {"p/libfoo.so": libraries[0], "p/libfoo.so.1": libraries[0]})).libraries) == 1


@pytest.fixture
def apk(builds, tmp_path):
    cases = {"arm64-v8a": "arm64/gcc-O0/dies_always", "x86_64": "x86_64/gcc-O0/lives_behind_a_check"}
    members = {f"lib/{abi}/libcase.so": (builds / case / "libcase.so").read_bytes() for abi, case in cases.items()}
    (tmp_path / "app.apk").write_bytes(zipped(members))
    return tmp_path / "app.apk"


def test_each_cpu_counts(apk):
    done = run("audit", apk, "--cpu", "cortex-a53", "--cpu", "x86-64-v2", "--cpu", "cortex-a72", "--json")
    document = checked(done.stdout)
    assert (done.returncode, document["cpus"]) == (3, ["cortex-a53", "x86-64-v2", "cortex-a72"])
    by_library = [[finding["cpu"] for finding in library["findings"]] for library in document["libraries"]]
    assert by_library == [["cortex-a53", "cortex-a72"], ["x86-64-v2"]]


def test_an_abi_that_no_cpu_was_given_for_is_named(apk):
    done = run("audit", apk, "--cpu", "x86-64-v2")
    assert done.returncode == 0
    assert "No --cpu for arm64" in " ".join(done.stdout.split())
    assert "no --cpu runs arm64" in done.stderr
    assert audit(apk).unchecked == [("arm64", [f"{apk}!lib/arm64-v8a/libcase.so"])]


@pytest.mark.parametrize(
    ("pattern", "left"), [("libcase.so", 0), ("lib/arm64-v8a/*", 1), ("*/x86_64/*", 1), ("case", 2)]
)
def test_exclude_matches_a_name_or_a_path(apk, pattern, left):
    result = audit(apk, cpus=["cortex-a53", "x86-64-v2"], exclude=[pattern])
    assert (len(result.libraries), result.errors) == (left, [])


def test_calls_are_followed_within_a_tgz_and_a_deb(builds, tmp_path):
    with tarfile.open(tmp_path / "addon.tgz", "w:gz") as archive:
        archive.add(builds / "x86_64/gcc-O0/dies_in_a_dependency", "package")
    parts = {"debian-binary": b"2.0\n", "data.tar.gz": (tmp_path / "addon.tgz").read_bytes()}
    members = (f"{name:48}{len(data):<10}`\n".encode() + data for name, data in parts.items())
    (tmp_path / "addon.deb").write_bytes(b"!<arch>\n" + b"".join(members))
    for name in ("addon.tgz", "addon.deb"):
        assert [finding.reach for finding in findings_of(audit(tmp_path / name)) if finding.fails] == ["at-start"]


def test_a_damaged_member_costs_no_other(tmp_path, libraries):
    result = audit(wheel(tmp_path, {"cut.so": libraries[1][:5000], "whole.so": libraries[0]}))
    assert ([error.path[-6:] for error in result.errors], result.fails) == (["cut.so"], True)


def test_without_unicorn_the_flag_says_how_to_get_it(builds, tmp_path):
    (tmp_path / "start.py").write_text("import sys; sys.modules['unicorn'] = None; import crashtriage.__main__")
    shutil.copy(builds / "loops/avx2/libloops.so", tmp_path)
    done = run_script(tmp_path, "audit", "libloops.so", "--cpu", "x86-64", "--emulate")
    assert (done.returncode, "[emulate]" in done.stderr) == (2, True)


def run_script(folder, *arguments):
    return subprocess.run([sys.executable, "start.py", *arguments], cwd=folder, capture_output=True, text=True)


def test_a_file_that_is_only_named_like_a_library_is_not_passed_in_silence(tmp_path, libraries):
    assert warning_codes(audit(wheel(tmp_path, {"libempty.so": b"", "libfoo.so": libraries[1]}))) == ["not-elf"]


def test_two_listings_of_one_name_both_count(builds, tmp_path):
    for name, flags in (("old", "fpu sse sse2 pni lahf_lm arch_capabilities"), ("new", "fpu sse sse2 avx avx2")):
        (tmp_path / name).write_text(f"model name: Virtual CPU\nflags: {flags}\nbugs:\n")
    result = audit(builds / "x86_64/gcc-O0/dies_always", cpus=[str(tmp_path / "old"), str(tmp_path / "new")])
    assert (result.fails, result.cpus) == (True, ["Virtual CPU", str(tmp_path / "new")])
