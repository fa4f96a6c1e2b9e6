import zipfile

import pytest
from support import BINARIES, checked, run

GUARDS = BINARIES / "arm64" / "libguards.so"


def audited(*arguments):
    done = run("audit", "--json", *arguments)
    libraries = checked(done.stdout)["libraries"]
    return done.returncode, {
        (found["extension"], found["reach"]) for library in libraries for found in library["findings"]
    }


def test_each_way_of_reaching_an_instruction():
    assert audited(GUARDS, "--cpu", "cortex-a53") == (
        3,
        {
            ("fullfp16", "at-load"),
            ("dotprod", "guarded"),
            ("rdm", "guarded"),
            ("lse", "guarded"),
            ("i8mm", "at-start"),
            ("id-register", "no-guard-seen"),
        },
    )


def test_on_x86():
    assert audited(BINARIES / "x86_64" / "libguards.so", "--cpu", "x86-64-v2") == (
        3,
        {
            ("fma", "at-load"),
            ("avx2", "guarded"),
            ("bmi2", "guarded"),
            ("xsave", "guarded"),
            ("avx512f", "at-start"),
        },
    )


def test_on_stripped_thumb_code_whose_constants_look_like_instructions():
    assert audited(BINARIES / "arm" / "libguards.so", "--cpu", "cortex-a9") == (
        3,
        {("hwdiv", "at-load"), ("vfp4", "guarded")},
    )


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--strict"], 3)])
def test_only_strict_fails_on_code_with_no_guard_seen(options, status):
    assert run("audit", GUARDS, "--cpu", "neoverse-v1", *options).returncode == status


def test_an_apk_is_audited_for_the_abis_that_the_cpu_runs(tmp_path):
    with zipfile.ZipFile(tmp_path / "app.apk", "w") as apk:
        for arch in ("arm64", "arm", "x86_64"):
            apk.write(BINARIES / arch / "libfaults.so", f"lib/{arch}/libfaults.so")
    done = run("audit", tmp_path / "app.apk", "--cpu", "sdm835", "--json")
    assert [library["arch"] for library in checked(done.stdout)["libraries"]] == ["arm64", "arm"]


def test_the_text_view_leads_with_what_fails_and_the_way_to_it():
    lines = run("audit", BINARIES / "arm64", "--cpu", "cortex-a53").stdout.splitlines()
    assert lines[0].startswith("FAIL")
    assert "fadd h0, h0, h1  in convert_scale" in lines[2]
    assert lines[4] == "    path: constructor set_up > convert_scale"


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("nowhere.so", "No such file"),
        (__file__, "not an ELF file"),
        (BINARIES / "x86_64", "only code for x86_64"),
        (BINARIES / "dwarf" / "ocr.debug", "no library with code"),
    ],
)
def test_what_cannot_be_audited_never_passes(path, said):
    done = run("audit", path, GUARDS, "--cpu", "cortex-a53")
    assert (done.returncode, done.stdout[:4]) == (2, "FAIL")
    assert said in done.stderr
