"""Minidumps of systems that the fixtures cannot be recorded on. They are written here, from the format's definition."""

import struct
import uuid

import pytest
from recorded_dumps import NO_SYSROOT
from support import crash_in, verdict_of

WINDOWS, MACOS, ANDROID = 2, 0x8101, 0x8203
X86, X86_64, ARM64 = 0, 9, 12
BASE, STACK = 0x400000, 0x7F0000
GUID = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff")
PDB_RECORD = b"RSDS" + GUID.bytes_le + struct.pack("<I", 2) + b"app.pdb\0"
BUILD_ID = bytes(range(1, 21))


class Minidump:
    """Of one thread and one module."""

    def __init__(self, processor, platform, system=""):
        self.data, self.streams = bytearray(32), {}
        self.streams[7] = struct.pack("<H18xII28x", processor, platform, self.string(system))

    def add(self, data):
        self.data += data
        return len(data), len(self.data) - len(data)

    def string(self, text, encoding="utf-16-le"):
        return self.add(struct.pack("<I", len(text.encode(encoding))) + text.encode(encoding))[1]

    def module(self, path, record):
        self.streams[4] = struct.pack("<IQI8xI52xII24x", 1, BASE, 0x10000, self.string(path), *self.add(record))

    def crash(self, context, stack, code, flags=0, address=0, parameters=()):
        place = self.add(context)
        self.streams[3] = struct.pack("<II20xQIIII", 1, 77, STACK, *self.add(stack), *place)
        padded = [*parameters, *[0] * (15 - len(parameters))]
        self.streams[6] = struct.pack("<I4xII8xQI4x15QII", 77, code, flags, address, len(parameters), *padded, *place)

    def annotate(self, **annotations):
        pairs = [
            struct.pack("<II", self.string(key, "utf-8"), self.string(value, "utf-8"))
            for key, value in annotations.items()
        ]
        self.streams[0x43500001] = struct.pack(
            "<36x4I", *self.add(struct.pack("<I", len(pairs)) + b"".join(pairs)), 0, 0
        )

    def analyzed(self, folder, symbols="", encoding="utf-8"):
        entries = [struct.pack("<III", kind, *self.add(stream)) for kind, stream in self.streams.items()]
        self.data[:16] = b"MDMP\x93\xa7\0\0" + struct.pack("<II", len(entries), self.add(b"".join(entries))[1])
        (folder / "app.sym").write_bytes(symbols.encode(encoding))
        return crash_in(bytes(self.data), symbols=folder, sysroot=NO_SYSROOT)


def windows_64(code, *parameters):
    dump = Minidump(X86_64, WINDOWS)
    dump.module("C:\\Program Files\\App\\app.exe", PDB_RECORD)
    context = struct.pack("<152xQ88xQ", STACK, BASE + 0x1010)
    dump.crash(context, struct.pack("<3Q", BASE + 0x2008, 0, BASE + 0x2020), code, 0, BASE + 0x1010, parameters)
    return dump


WINDOWS_64_SYMBOLS = """\
MODULE windows x86_64 00112233445566778899AABBCCDDEEFF2 app.pdb
FILE 1 c:\\src\\page.cc
FILE 2 c:\\src\\page.h
INLINE_ORIGIN 0 Page::Width()
FUNC 1000 40 0 Draw(Page*)
INLINE 0 31 1 0 1008 10
1000 8 30 1
1008 10 7 2
FUNC 2000 40 0 main
2000 40 9 1
STACK CFI INIT 1000 40 .cfa: $rsp 8 + .ra: .cfa 8 - ^
STACK CFI 1004 .cfa: $rsp 24 +
STACK CFI 1030 .cfa: $rsp 8 +
"""


@pytest.mark.parametrize(("line_end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")])
def test_an_access_violation_with_breakpads_symbols(line_end, encoding, tmp_path):
    crash = windows_64(0xC0000005, 1, 0x18).analyzed(tmp_path, WINDOWS_64_SYMBOLS.replace("\n", line_end), encoding)
    assert (verdict_of(crash), crash.access.kind) == (("null-dereference", "confirmed"), "write")
    assert (crash.signal.name, crash.signal.fault_address, crash.process.name) == ("SIGSEGV", 0x18, "app.exe")
    assert [(frame.function, frame.line, frame.offset) for frame in crash.frames] == [
        ("Draw(Page*)", 31, 0x1010),
        ("main", 9, 0x2020),
    ]
    assert crash.frames[0].inlines == (("Page::Width()", "c:\\src\\page.h", 7),)


def test_symbols_of_another_age_are_not_used(tmp_path):
    crash = windows_64(0xC0000005, 1, 0x18).analyzed(tmp_path, WINDOWS_64_SYMBOLS.replace("FF2 ", "FF1 "))
    assert crash.frames[0].function is None


@pytest.mark.parametrize(
    ("exception", "cause"),
    [
        ((0xC00000FD,), "stack-overflow"),
        ((0xC0000409, 2), "buffer-overflow"),
        ((0xC0000374,), "heap-corruption"),
        ((0x0517A7ED,), "unknown"),
    ],
)
def test_other_exceptions_of_windows(exception, cause, tmp_path):
    assert windows_64(*exception).analyzed(tmp_path).verdict.cause == cause


def test_32_bit_windows_is_unwound_by_its_frame_data(tmp_path):
    dump = Minidump(X86, WINDOWS)
    dump.module("app.exe", PDB_RECORD)
    context = struct.pack("<180xII8xI", STACK + 24, BASE + 0x1010, STACK)
    # A stale return address among Draw's locals; then Paint's frame, which has a frame pointer.
    stack = struct.pack("<8I", BASE + 0x3004, 0, BASE + 0x2020, 5, 0, 0, 0, BASE + 0x3020)
    dump.crash(context, stack, 0xC0000005, parameters=(0, 0))
    crash = dump.analyzed(
        tmp_path,
        "MODULE windows x86 00112233445566778899AABBCCDDEEFF2 app.pdb\n"
        "FUNC 1000 40 4 Draw\nFUNC 2000 40 0 Paint\nPUBLIC 3000 0 main\n"
        "STACK WIN 4 2000 40 3 0 0 0 8 0 1 $T0 $ebp = $eip $T0 4 + ^ = $ebp $T0 ^ = $esp $T0 8 + =\n"
        "STACK WIN 0 1000 40 3 0 4 0 8 0 0 0\n",
    )
    assert [(frame.function, frame.trust) for frame in crash.frames] == [
        ("Draw", "context"),
        ("Paint", "cfi"),
        ("main", "cfi"),
    ]
    assert crash.frames[2].offset == 0x3020


def test_a_stack_that_the_dump_lacks_is_said_to_be_missing(tmp_path):
    dump = windows_64(0xC00000FD)
    dump.crash(struct.pack("<152xQQ80xQ", STACK, STACK + (1 << 19), BASE + 0x1010), b"", 0xC00000FD)
    crash = dump.analyzed(tmp_path, WINDOWS_64_SYMBOLS)
    assert ([warning.code for warning in crash.warnings], "one frame" in crash.verdict.summary) == (
        ["stack-missing"],
        False,
    )


@pytest.mark.parametrize(
    ("code", "parameters", "signal", "message"),
    [(1, (), "SIGSEGV", None), (0, (10, 6 << 24), "SIGABRT", None), (12, (), None, "EXC_GUARD")],
)
def test_the_exceptions_of_macos_are_crashes(code, parameters, signal, message, tmp_path):
    dump = Minidump(ARM64, MACOS)
    dump.module("/Applications/App.app/Contents/MacOS/App", PDB_RECORD)
    dump.crash(struct.pack("<256xQQ", STACK, BASE + 0x1010), bytes(16), code, parameters=parameters)
    crash = dump.analyzed(tmp_path)
    assert (crash.signal.name, crash.message, "had not crashed" in crash.verdict.summary) == (signal, message, False)


def android_abort(record):
    dump = Minidump(ARM64, ANDROID, "Linux 5.10 aarch64 acme/one/one:13/AB1/7:user/release-keys")
    dump.module("/data/app/x/lib/arm64/libapp.so", record)
    signed = 0x3A_0000_0000_0000 | BASE + 0x2020
    context = struct.pack("<8x33Q", *[0] * 29, STACK, BASE + 0x2020, STACK, BASE + 0x1010)
    dump.crash(context, struct.pack("<2Q", 0, signed), 6, 0xFFFFFFFF)
    dump.annotate(user="hunter2", abort_message="FORTIFY: pthread_mutex_lock called on a destroyed mutex (0x7a00)")
    return dump


@pytest.mark.parametrize("record", [b"LEpB" + BUILD_ID, b"RSDS" + BUILD_ID[:16] + bytes(5)], ids=["whole id", "old id"])
def test_an_android_apps_abort(record, tmp_path):
    symbols = (
        "MODULE Linux arm64 0403020106050807090A0B0C0D0E0F100 libapp.so\nFUNC 1000 40 0 Stop\nFUNC 2000 40 0 Run\n"
    )
    crash = android_abort(record).analyzed(tmp_path, symbols)
    assert (crash.verdict.cause, crash.signal.code, crash.device.os_version) == ("use-after-free", "SI_QUEUE", "13")
    assert [(frame.function, frame.pc) for frame in crash.frames] == [("Stop", BASE + 0x1010), ("Run", BASE + 0x2020)]
    assert "hunter2" not in repr(crash)
