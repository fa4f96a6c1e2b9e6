"""Files that strangers attach. How long each takes is measured by tests/benchmarks/run.py, not here."""

import gzip
import io
import random
import sys
import zipfile

import pytest
from support import BINARIES, checked, crash_in, crashes_in, fixture, run, text_of, tombstone, warnings_of

from crashtriage import Analyzer, limits

GOOD = fixture("arm64-trap")
SEGV = "11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x7000000"


def errors_of(data):
    errors = []
    list(Analyzer(on_error=errors.append).text(data))
    return [error.text for error in errors]


def test_random_bytes_are_no_crash():
    assert crashes_in(random.Random(0).randbytes(1 << 20)) == []


def test_an_overlong_line_keeps_both_ends_and_says_so():
    crash = crash_in(f'#0  0x00001000 in f ()\n#1  0x00002000 in parse (text=0x10 "{"x" * 1_000_000}") at parse.c:7\n')
    assert (crash.frames[1].function, crash.frames[1].line, warnings_of(crash)) == ("parse", 7, ["line-cut"])


@pytest.mark.parametrize("pair", ["<>", "()", "[]", "{}"])
def test_nested_brackets(pair):
    name = "f" + pair[0] * 200_000 + pair[1] * 200_000
    assert len(crash_in(tombstone(SEGV, "00001000  /a.so (g+4)", f"00002000  /a.so ({name}+4)")).frames) == 2


def test_a_runaway_recursion_keeps_both_ends_and_says_so():
    frames = "".join(f"#{number}  0x00001000 in walk () at a.c:3\n" for number in range(20_000))
    crash = crash_in(
        f"Program received signal SIGSEGV, Segmentation fault.\n{frames}#20000  0x00002000 in main () at a.c:9\n"
    )
    assert (len(crash.frames), crash.frames_omitted) == (limits.STACK_FRAMES, 20_001 - limits.STACK_FRAMES)
    assert (crash.frames[0].number, crash.frames[-1].function) == (0, "main")
    assert (crash.verdict.cause, warnings_of(crash)) == ("stack-overflow", ["frames-omitted"])


def doubling_symbol():
    """Each template argument names the one before twice, so 400 characters would demangle to terabytes."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return "_Z1f1aIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits)


@pytest.mark.parametrize("symbol", [doubling_symbol(), "_Z1f" + "P" * 16_000 + "i"], ids=["doubling", "deep"])
def test_a_hostile_symbol_does_not_take_the_run_down(symbol):
    done = run(
        "analyze",
        "--json",
        stdin=tombstone(SEGV, f"00001000  /a.so ({symbol}+4)", "00002000  /a.so (_Z1gv+4)").encode(),
    )
    frames = checked(done.stdout)["crashes"][0]["frames"]
    assert (done.returncode, len(frames[0]["function"]) <= limits.SYMBOL_CHARACTERS, frames[1]["function"]) == (
        0,
        True,
        "g()",
    )


def test_a_large_but_honest_symbol_is_demangled():
    symbol = "_Z1f1a1b1c1d1e1g1h1i" + "S_S0_S1_S2_S3_S4_S5_S6_" * 8
    assert (
        crash_in(tombstone(SEGV, f"00001000  /a.so ({symbol}+4)"))
        .frames[0]
        .function.startswith("f(a, b, c, d, e, g, h, i, a, b")
    )


def zipped(name, data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped("a.txt", data)], ids=["gzip", "zip"])
def test_a_decompression_bomb_is_refused(pack, monkeypatch):
    monkeypatch.setattr(limits, "RATIO_FREE_BYTES", limits.MB)
    assert errors_of(pack(bytes(8 * limits.MB))) == [
        "it unpacks to more than the limit of 500 times its size; unpack it yourself if you trust it"
    ]


def test_a_bomb_among_the_symbols_costs_only_its_names(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RATIO_FREE_BYTES", limits.MB)
    (tmp_path / "app.apk").write_bytes(
        zipped("lib/libocr.so", (BINARIES / "arm64" / "libocr.so").read_bytes() + bytes(32 * limits.MB))
    )
    crash = crash_in(fixture("arm64-dotprod"), symbols=tmp_path)
    assert (crash.verdict.cause, crash.frames[0].symbols) == ("isa-mismatch", "unreadable")


def test_archives_nested_too_deep_are_refused():
    data = text_of("arm64-trap").encode()
    for _ in range(limits.ARCHIVE_DEPTH):
        data = zipped("inner.zip", data)
    assert errors_of(data) == []
    assert errors_of(gzip.compress(data)) == ["archives are nested deeper than the limit of 3"]


@pytest.mark.skipif(sys.platform == "win32", reason="makes symbolic links")
def test_symlink_loops(tmp_path):
    (tmp_path / "up").symlink_to(tmp_path)
    (tmp_path / "self").symlink_to(tmp_path / "self")
    (tmp_path / "report.txt").write_bytes(GOOD.read_bytes())
    assert len(crashes_in(tmp_path, symbols=tmp_path, source_root=tmp_path)) == 1
    done = run("analyze", "--json", tmp_path / "self", GOOD)
    assert (done.returncode, len(checked(done.stdout)["crashes"])) == (2, 1)


def test_a_path_in_a_report_is_never_opened():
    crash = crash_in(
        text_of("arm64-dotprod").replace("/data/local/tmp", str(BINARIES / "arm64")), symbols=BINARIES / "arm"
    )
    assert crash.frames[0].symbols == "not-found"


def test_a_fault_of_ours_costs_only_that_crash(monkeypatch):
    from crashtriage import pipeline

    real = pipeline.inspect
    monkeypatch.setattr(
        pipeline, "inspect", lambda crash, *rest: real(crash, *rest) if crash.signal.name == "SIGTRAP" else 1 / 0
    )
    errors = []
    found = list(Analyzer(on_error=errors.append).text(text_of("arm64-write-null") + text_of("arm64-trap")))
    assert ([crash.signal.name for crash in found], ["a bug in crashtriage" in error.text for error in errors]) == (
        ["SIGTRAP"],
        [True],
    )
