"""The recordings of fixtures/record_dumps.py, read with no file of this system."""

import lzma
import platform
import sys

import pytest
from support import ROOT, crash_in

FOLDER = ROOT / "fixtures" / "dumps"
PROGRAM = FOLDER / "x86_64" / "deaths"
LIBC_SYMBOLS = FOLDER / "symbols" / "libc.so.6.sym"
# A folder that holds no library.
NO_SYSROOT = ROOT / "docs"
SECRET = "hunter2"

_glibc = tuple(map(int, platform.libc_ver()[1].split(".")[:2])) if platform.libc_ver()[0] == "glibc" else ()
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")
runs_the_program = pytest.mark.skipif(
    platform.machine() != "x86_64" or _glibc < (2, 36), reason="the program is for x86-64 and glibc 2.36"
)


def bytes_of(name):
    return lzma.decompress((FOLDER / f"{name}.xz").read_bytes())


def crash_of(name, data=None, **options):
    """`name` is such as `arm64/null.core`. `data` takes the place of its bytes."""
    arch = name.partition("/")[0]
    symbols = [FOLDER / arch / "deaths", *([LIBC_SYMBOLS] if arch == "x86_64" else [])]
    return crash_in(data or bytes_of(name), **{"symbols": symbols, "sysroot": NO_SYSROOT} | options)


def names_in(frames):
    """Of the program's own frames, without parameters."""
    return [frame.function.partition("(")[0] for frame in frames if frame.module == "deaths" and frame.function]


def stacks_of(crash):
    return [crash.frames, *(frames for role, frames in crash.stacks if role == "thread")]
