import subprocess

import pytest
from support import BINARIES, COMMAND, ENVIRONMENT, fixture, run, text_of

REPORT = text_of("arm64-dotprod")
NAMES = [
    "ocr::Dot(__Int32x4_t, int) at /src/gemm.cc:9",
    "inlined into ocr::Gemm(int) at /src/gemm.cc:14",
    "ocr::Recognize(int) at /src/gemm.cc:18",
    "ocr_read_page at /src/gemm.cc:22",
]


def added(output, report):
    return [line.strip() for line in output.splitlines() if line not in report.splitlines()]


@pytest.mark.parametrize(
    "arguments",
    [
        ["-s", BINARIES],
        ["-sym", BINARIES, "-i", fixture("arm64-dotprod")],
        ["-sym", BINARIES, "-dump", fixture("arm64-dotprod")],
        [fixture("arm64-dotprod"), "--symbols", BINARIES],
    ],
)
def test_names_go_under_their_frames(arguments):
    done = run("symbolize", *arguments, stdin=REPORT.encode())
    assert (done.returncode, added(done.stdout, REPORT)) == (0, NAMES)
    lines = done.stdout.splitlines()
    assert "#00 pc" in lines[lines.index(" " * 10 + NAMES[0]) - 1]


def test_every_other_byte_is_kept():
    noise = b"\x1b[31mcolour\x1b[0m and a stray \xff byte\r\n" * 3
    done = subprocess.run(
        [*COMMAND, "symbolize", "-s", BINARIES], input=noise + REPORT.encode() + noise, capture_output=True
    )
    kept = [line for line in done.stdout.splitlines(keepends=True) if b"gemm.cc" not in line]
    assert b"".join(kept) == noise + REPORT.encode() + noise


def test_other_threads_and_anr_dumps_are_named_too():
    frame = next(line for line in REPORT.splitlines() if "#00 pc" in line)
    report = f'{REPORT}--- --- --- --- --- ---\nbacktrace:\n{frame}\n\n----- pid 9 at 10:00 -----\n"main" sysTid=9\n{frame}\n'
    assert added(run("symbolize", "-s", BINARIES, stdin=report.encode()).stdout, report) == NAMES + NAMES[:2] * 2


def test_it_streams():
    with subprocess.Popen(
        [*COMMAND, "symbolize", "-s", BINARIES],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=ENVIRONMENT,
        bufsize=0,
    ) as child:
        for line in REPORT.encode().splitlines(keepends=True):
            child.stdin.write(line)
            assert child.stdout.readline() == line
            if b"#00 pc" in line:
                break
        assert child.stdout.readline().strip().decode() == NAMES[0]
        child.stdin.close()


def test_a_missing_input():
    done = run("symbolize", "-s", BINARIES, "nowhere.txt")
    assert (done.returncode, done.stderr) == (2, "error: nowhere.txt: No such file or directory\n")
