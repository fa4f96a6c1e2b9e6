"""Which of a system's files a dump may use."""

import os
import shutil

import pytest
from recorded_dumps import FOLDER, PROGRAM, bytes_of, crash_of, on_linux
from support import crash_in, warnings_of

from crashtriage import CrashtriageError

NULL = "x86_64/null.core"


def placed(root, path, source=PROGRAM):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, root / path)


def top_frame(name, root):
    return crash_of(name, symbols=(), sysroot=root).frames[0]


@pytest.mark.parametrize("name", [NULL, "x86_64/null.dmp"])
def test_the_file_at_the_recorded_path_is_used(name, tmp_path):
    placed(tmp_path, "opt/demo/deaths")
    assert top_frame(name, tmp_path).function == "Prepare(Tensor*)"


def test_a_debug_file_is_found_by_its_build_id(tmp_path):
    build_id = top_frame(NULL, tmp_path).build_id
    placed(tmp_path, f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    assert top_frame(NULL, tmp_path).line == 28


def test_another_build_at_that_path_is_not_used(tmp_path):
    placed(tmp_path, "opt/demo/deaths", FOLDER / "x86_64" / "libdump.so")
    crash = crash_of(NULL, symbols=(), sysroot=tmp_path)
    assert (crash.frames[0].symbols, warnings_of(crash)) == ("build-id-mismatch", ["build-id-mismatch"])


@on_linux
def test_a_pipe_at_that_path_is_not_opened(tmp_path):
    (tmp_path / "opt/demo").mkdir(parents=True)
    os.mkfifo(tmp_path / "opt/demo/deaths")
    assert top_frame(NULL, tmp_path).symbols == "not-found"


@on_linux
def test_a_link_is_resolved_inside_the_sysroot(tmp_path):
    (tmp_path / "opt/demo").mkdir(parents=True)
    (tmp_path / "opt/demo/deaths").symlink_to(PROGRAM)
    assert top_frame(NULL, tmp_path).function is None
    placed(tmp_path, str(PROGRAM).lstrip("/"))
    assert top_frame(NULL, tmp_path).function == "Prepare(Tensor*)"


def test_a_path_cannot_climb_out_of_the_sysroot(tmp_path):
    (tmp_path / "root").mkdir()
    placed(tmp_path, "app/secret")
    core = bytes_of(NULL).replace(b"/opt/demo/deaths", b"/../app/./secret")
    assert crash_of(NULL, core, symbols=(), sysroot=tmp_path / "root").frames[0].function is None
    assert crash_of(NULL, core, symbols=(), sysroot=tmp_path).frames[0].function == "Prepare(Tensor*)"


def test_with_no_build_id_a_file_is_used_only_where_the_user_points(tmp_path, monkeypatch):
    placed(tmp_path, "deaths", FOLDER / "arm64" / "deaths")
    monkeypatch.chdir(tmp_path)
    unasked, asked = (crash_in(bytes_of("arm64/null.core"), sysroot=root) for root in (None, tmp_path))
    assert (unasked.frames[0].function, warnings_of(unasked)) == (None, [])
    assert (asked.frames[0].function, warnings_of(asked)) == ("Prepare(Tensor*)", ["matched-by-name"])


def test_with_no_build_id_a_file_of_another_layout_is_refused(tmp_path):
    placed(tmp_path, "deaths", FOLDER.parent / "binaries" / "arm64" / "libocr.so")
    assert top_frame("arm64/null.core", tmp_path).symbols == "build-id-mismatch"


def test_a_sysroot_that_is_not_there_is_a_mistake(tmp_path):
    with pytest.raises(CrashtriageError, match="no such folder"):
        top_frame(NULL, tmp_path / "nothing")
