"""Libraries that are rebuilt during a run, and more of them than a process may hold open."""

import itertools
import os
import random
import shutil
import sys
import zipfile
from types import SimpleNamespace

import pytest
from support import BINARIES, checked, crash_in, fixture, run, text_of, tombstone, warnings_of

from crashtriage import Analyzer
from crashtriage.annotation import annotated
from crashtriage.binaries import window
from crashtriage.binaries.disk import DiskFile
from crashtriage.binaries.elf.file import Elf
from crashtriage.binaries.files import BinaryFile
from crashtriage.binaries.window import Window
from crashtriage.gate.auditor import Auditor
from crashtriage.symbols import listing

OLD = (BINARIES / "arm64" / "libocr.so").read_bytes()
NEW = (BINARIES / "arm64" / "libfaults.so").read_bytes()
IN_OLD = text_of("arm64-dotprod")
IN_NEW = text_of("arm64-trap").replace("libfaults.so", "libocr.so")
OLD_NAME = "ocr::Gemm(int)"
NEW_NAME = crash_in(IN_NEW, symbols=BINARIES / "arm64").frames[0].function


def write(path, library):
    """In place, as `cp` does."""
    if path.suffix == ".apk":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("lib/arm64-v8a/libocr.so", library)
    else:
        path.write_bytes(library)
    return path


def analyzed(analyzer, report):
    (crash,) = analyzer.text(report)
    return crash


@pytest.fixture
def no_timely_listing(monkeypatch):
    """As in a tree so large that it is seldom gone through again."""
    monkeypatch.setattr(listing, "_REST_FACTOR", 10**9)


@pytest.fixture
def small_blocks(monkeypatch):
    """So that a small library takes many reads, as a large one does."""
    monkeypatch.setattr(window, "_BLOCK_BYTES", 512)


def before_read(monkeypatch, number, action):
    """Does something just before a read from disk. The list that it gives is empty until then."""
    done, count, read = [], itertools.count(), DiskFile.read

    def interrupted(*arguments):
        if next(count) == number:
            done.append(action())
        return read(*arguments)

    monkeypatch.setattr(DiskFile, "read", interrupted)
    return done


@pytest.mark.parametrize("name", ["libocr.so", "app.apk"])
@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("is_used_first", [True, False])
def test_a_rebuilt_library_names_its_own_crashes_and_no_others(
    tmp_path, no_timely_listing, name, is_named, is_used_first
):
    path = write(tmp_path / name, OLD)
    analyzer = Analyzer(symbols=path if is_named else tmp_path)
    if is_used_first:
        assert analyzed(analyzer, IN_OLD).frames[0].function == OLD_NAME
        assert warnings_of(analyzed(analyzer, IN_NEW)) == ["build-id-mismatch"]
    write(path, NEW)
    crash = analyzed(analyzer, IN_NEW)
    assert (crash.frames[0].function, crash.frames[0].symbols, crash.warnings) == (NEW_NAME, "dwarf", [])
    assert analyzed(analyzer, IN_OLD).frames[0].symbols == "build-id-mismatch"


@pytest.mark.parametrize("name", ["libocr.so", "app.apk"])
@pytest.mark.parametrize("size", [0, 3000])
def test_a_truncated_library_costs_its_names_until_it_is_whole_again(tmp_path, no_timely_listing, name, size):
    path = write(tmp_path / name, OLD)
    analyzer = Analyzer(symbols=path)
    whole = analyzed(analyzer, IN_OLD)
    os.truncate(path, size)
    crashes = [analyzed(analyzer, IN_OLD) for _ in range(2)]
    assert [crash.frames[0].function for crash in crashes] == [None, None]
    assert "unreadable-binary" in warnings_of(crashes[1])
    write(path, OLD)
    assert analyzed(analyzer, IN_OLD) == whole


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not tell when a file's times were set")
def test_a_rewrite_that_keeps_the_size_and_the_time_is_seen(tmp_path):
    path = write(tmp_path / "libocr.so", OLD)
    status, disk = path.stat(), DiskFile(str(path))
    assert disk.read(0, 4) == OLD[:4]
    write(path, OLD[::-1])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(ValueError, match="changed while it was being read"):
        disk.read(0, 4)


def test_a_clean_build_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "_REST_FACTOR", 0)
    build = tmp_path / "build"
    build.mkdir()
    write(build / "libocr.so", OLD)
    analyzer = Analyzer(symbols=build)
    shutil.rmtree(build)
    assert analyzed(analyzer, IN_OLD).frames[0].symbols == "not-found"
    (build / "other").mkdir(parents=True)
    write(build / "other" / "renamed.so", NEW)
    assert analyzed(analyzer, IN_NEW).frames[0].function == NEW_NAME


def test_a_change_to_one_library_does_not_make_another_be_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "_REST_FACTOR", 0)
    write(tmp_path / "libocr.so", OLD)
    analyzer = Analyzer(symbols=tmp_path)
    first = analyzed(analyzer, IN_OLD)
    write(tmp_path / "libother.so", NEW)
    read, paths = DiskFile.read, set()
    monkeypatch.setattr(DiskFile, "read", lambda disk, *where: paths.add(disk.path) or read(disk, *where))
    assert analyzed(analyzer, IN_OLD) == first
    assert str(tmp_path / "libocr.so") not in paths


@pytest.mark.parametrize("name", ["libocr.so", "app.apk"])
@pytest.mark.parametrize("rebuilt", [b"", OLD.replace(b"Gemm", b"Evil").replace(b"gemm", b"evil")], ids=["cut", "new"])
def test_a_rebuild_before_any_one_read_never_mixes_two_builds(tmp_path, small_blocks, name, rebuilt):
    build_id = bytes.fromhex(Elf(OLD, "").build_id)
    path = tmp_path / name
    for number in itertools.count():
        write(path, OLD)
        with pytest.MonkeyPatch.context() as patch:
            done = before_read(patch, number, lambda: write(path, rebuilt.replace(build_id, build_id[::-1])))
            frame = crash_in(IN_OLD, symbols=tmp_path).frames[0]
        assert frame.function in (OLD_NAME, None)
        assert frame.file in ("/src/gemm.cc", None)
        if not done:
            break
    assert (number > 2, frame.function) == (True, OLD_NAME)


@pytest.mark.parametrize(("arch", "cpu"), [("arm64", "cortex-a53"), ("arm", "cortex-a9"), ("x86_64", "x86-64-v2")])
def test_a_library_that_is_rebuilt_during_its_audit_is_audited_again(tmp_path, small_blocks, monkeypatch, arch, cpu):
    monkeypatch.setattr(window, "_BLOCKS_KEPT", 4)
    old, new = ((BINARIES / arch / name).read_bytes() for name in ("libguards.so", "libfaults.so"))
    path, errors = tmp_path / "lib.so", []

    def audits():
        audit = Auditor(cpus=[cpu]).audit([str(path)])
        errors.extend(audit.errors)
        return audit.libraries

    write(path, new)
    expected = audits()
    # Each of the first reads, and then ever fewer of the hundreds that follow.
    for number in (step + step**3 // 100 for step in itertools.count()):
        write(path, old)
        with pytest.MonkeyPatch.context() as patch:
            done = before_read(patch, number, lambda: write(path, new))
            found = audits()
        if not done:
            break
        assert found == expected
    assert (number > 5, errors) == (True, [])


def test_a_log_that_grows_in_an_audited_folder_is_no_error(tmp_path, monkeypatch):
    write(tmp_path / "libocr.so", OLD)
    log, has_changed = write(tmp_path / "build.log", b"linking\n"), DiskFile.has_changed
    monkeypatch.setattr(DiskFile, "has_changed", lambda disk: write(log, log.read_bytes() + b".") and has_changed(disk))
    audit = Auditor(cpus=["cortex-a53"]).audit([str(tmp_path)])
    assert (len(audit.libraries), audit.errors) == (1, [])


def test_a_window_gives_what_bytes_would(tmp_path, small_blocks):
    generator = random.Random(0)
    data = generator.randbytes(3000)
    part = Window.onto(DiskFile(str(write(tmp_path / "data", data)))).part(100, 2000).part(7, 5000)
    expected = data[107:2100]
    assert [part[index] for index in range(len(part))] == list(expected)
    for _ in range(2000):
        start = generator.randrange(2100)
        stop = start + generator.randrange(-5, 1100)
        assert part[start : max(stop, 0)] == expected[start : max(stop, 0)]
    with pytest.raises(IndexError):
        part[len(expected)]


def test_a_file_that_is_gone_says_so(tmp_path):
    file = BinaryFile(str(tmp_path / "gone.so"))
    assert (file.image(), file.problem) == (None, "No such file or directory")


@pytest.mark.parametrize("suffix", [".so", ".apk"])
def test_more_libraries_than_descriptors(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    count, build_id = 100, bytes.fromhex(Elf(OLD, "").build_id)
    identities = [bytes([number]) + build_id[1:] for number in range(count)]
    for number, identity in enumerate(identities):
        write(tmp_path / f"lib{number}{suffix}", OLD.replace(build_id, identity))
    pc = crash_in(fixture("arm64-dotprod")).frames[0].pc
    frames = [f"{pc:016x}  /lib/libocr.so (BuildId: {identity.hex()})" for identity in identities]

    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    report = tombstone("4 (SIGILL)", *frames).encode()
    done = run("analyze", "--json", "-s", tmp_path, stdin=report, preexec_fn=few_descriptors)
    assert [frame["function"] for frame in checked(done.stdout)["crashes"][0]["frames"]] == [OLD_NAME] * count
    done = run("audit", "--json", tmp_path, "--cpu", "cortex-a53", preexec_fn=few_descriptors)
    assert (len(checked(done.stdout)["libraries"]), done.stderr) == (count, "")


def test_a_library_that_never_stops_changing_fails_its_audit(tmp_path, small_blocks, monkeypatch):
    path, read = write(tmp_path / "libocr.so", OLD), DiskFile.read

    def read_after_a_change(disk, offset, size):
        if offset:
            write(path, path.read_bytes() + b"\0")
        return read(disk, offset, size)

    monkeypatch.setattr(DiskFile, "read", read_after_a_change)
    audit = Auditor(cpus=["cortex-a53"]).audit([str(path)])
    assert audit.libraries == []
    assert [str(error) for error in audit.errors] == [f"{path}: the file changed while it was being read"]


def test_symbolize_follows_a_rebuild(tmp_path, no_timely_listing):
    path, warnings = write(tmp_path / "libocr.so", OLD), []

    def log():
        yield IN_OLD.encode()
        write(path, b"")
        yield IN_OLD.encode()
        write(path, NEW)
        yield IN_NEW.encode()

    chunks = log()
    stream = SimpleNamespace(read=lambda size: next(chunks, b""))
    before, cut, after = (piece.decode() for piece in annotated(stream, [str(tmp_path)], warnings.append))
    assert f"{OLD_NAME} at " in before
    assert f"{OLD_NAME} at " not in cut
    assert f"{NEW_NAME} at " in after
    assert warnings == [f"{path}: it is not an ELF file"]
