"""Symbols as people hold them: split DWARF, dwz, packages and Breakpad's files."""

import gzip
import io
import json
import shutil
import tarfile

import pytest
from recorded_dumps import LIBC_SYMBOLS, PROGRAM, crash_of
from support import COMPRESSORS, RECORDED, ROOT, crash_in, tombstone, warnings_of, zipped

from crashtriage.symbols.local_files import LocalFiles
from crashtriage.symbols.provider import Wanted

SPLIT = ROOT / "fixtures" / "split"
ANSWERS = json.loads((RECORDED / "llvm-symbolizer-split.json").read_text())
SYMBOL_FILE = LIBC_SYMBOLS.with_name("deaths.sym")


def answers_from(paths, name):
    (image,) = LocalFiles(list(map(str, paths))).find(Wanted(name)).images
    located = {address: image.locate(int(address, 16))[0] for address in ANSWERS[name]}
    rows = {
        at: [[function, file if line else None, line] for function, file, line in found]
        for at, found in located.items()
    }
    return rows, [notice.code for notice in image.notices]


@pytest.mark.parametrize("name", ANSWERS)
def test_names_in_a_file_beside_the_library_equal_llvm_symbolizers(name):
    assert answers_from([SPLIT / name], name) == (ANSWERS[name], [])
    assert any(len(answer) > 1 for answer in ANSWERS[name].values())


@pytest.mark.parametrize("name", ANSWERS)
def test_that_file_may_be_given_apart_and_is_missed_with_a_warning(name, tmp_path):
    library = shutil.copy(SPLIT / name, tmp_path)
    others = {file.name: file.read_bytes() for file in SPLIT.iterdir() if file.suffix != ".so"}
    (tmp_path / "others.zip").write_bytes(zipped(others))
    assert answers_from([library, tmp_path / "others.zip"], name) == (ANSWERS[name], [])
    rows, notices = answers_from([library], name)
    assert (rows != ANSWERS[name], notices) == (True, ["unsupported-dwarf"])


def test_a_dwo_file_of_another_build_is_not_used(tmp_path):
    shutil.copy(SPLIT / "gcc-5-first.dwo", tmp_path / "gcc-5-shapes.dwo")
    assert answers_from([shutil.copy(SPLIT / "gcc-5.so", tmp_path)], "gcc-5.so")[1] == ["unsupported-dwarf"]


def tar_of(name):
    buffer = io.BytesIO()
    with tarfile.open(mode="w", fileobj=buffer) as archive:
        archive.add(ROOT / "README.md", "./README.md")
        archive.add(PROGRAM, name)
    return buffer.getvalue()


def deb_of(suffix):
    data = COMPRESSORS.get(suffix, bytes)(tar_of("./usr/lib/debug/.build-id/ab/cdef.debug"))
    members = {"debian-binary": b"2.0\n", "control.tar.gz": b"odd", f"data.tar.{suffix}".rstrip("."): data}
    parts = (
        f"{name:<48}{len(data):<10}`\n".encode() + data + b"\n" * (len(data) % 2) for name, data in members.items()
    )
    return b"!<arch>\n" + b"".join(parts)


@pytest.mark.parametrize("name", ["xz.deb", "zst.ddeb", "gz.deb", ".deb", "app-1.0.tgz"])
def test_a_package(name, tmp_path):
    data = gzip.compress(tar_of("package/build/app.node")) if name.endswith("tgz") else deb_of(name.partition(".")[0])
    (tmp_path / name).write_bytes(data)
    for symbols in (tmp_path, tmp_path / name):
        assert crash_of("x86_64/null.core", symbols=symbols).pointer.expression == "tensor->params"


@pytest.mark.parametrize("size", [10, 100, 30_000])
def test_a_package_that_is_cut_short_costs_only_its_names(size, tmp_path):
    (tmp_path / "app.deb").write_bytes(deb_of("xz")[:size])
    crash = crash_of("x86_64/null.core", symbols=tmp_path)
    assert (crash.verdict.cause, warnings_of(crash)) == ("null-dereference", ["unreadable-binary"])


@pytest.mark.parametrize("has_build_id", [True, False])
def test_a_breakpad_file_names_a_text_reports_frames(has_build_id):
    top = crash_of("x86_64/null.core").frames[0]
    frame = f"{top.offset:016x}  /bin/deaths" + f" (BuildId: {top.build_id})" * has_build_id
    crash = crash_in(tombstone("11 (SIGSEGV)", frame, abi="x86_64"), symbols=SYMBOL_FILE)
    assert (crash.frames[0].innermost, warnings_of(crash)) == (
        top.innermost,
        [] if has_build_id else ["matched-by-name"],
    )


def test_a_breakpad_file_gives_the_lines_and_the_library_its_code(tmp_path):
    (tmp_path / "deaths").write_bytes(PROGRAM.read_bytes().replace(b".debug_info\0", b".xxxxx_info\0"))
    crash = crash_of("x86_64/newer.dmp", symbols=[tmp_path, SYMBOL_FILE])
    assert (crash.frames[0].line, crash.instruction.extension) == (52, "xop")
