"""What readers put in the model for later stages: facts, threads, modules, memory and languages."""

import re

import pytest
from support import BINARIES, crash_in, crashes_in, fixture, text_of, tombstone, verdict_of

from crashtriage.model.memory import Module

ABORT = "6 (SIGABRT), code -1 (SI_QUEUE), fault addr --------"
APP = "00001000  /data/libapp.so (work+4)"


@pytest.mark.parametrize(
    ("name", "checker"),
    [
        ("asan-freed", "asan"),
        ("asan-leak", "lsan"),
        ("msan-arena", "msan"),
        ("tsan-race", "tsan"),
        ("ubsan-signed", "ubsan"),
        ("valgrind-uninitialized", "valgrind"),
        ("gdb-null", None),
    ],
)
def test_the_checker(name, checker):
    assert crash_in(fixture(name)).facts.checker == checker


@pytest.mark.parametrize(
    ("name", "fact", "words"),
    [
        ("asan-freed", "nearest_block", "is located"),
        ("asan-null", "bad_address", "zero page"),
        ("valgrind-freed", "nearest_block", "inside a block"),
        ("valgrind-uninitialized", "origin", "created by a heap allocation"),
        ("msan-arena", "uninitialized_use", "use-of-uninitialized-value"),
        ("clang-crash", "llvm_activity", "Stack dump"),
    ],
)
def test_a_fact_cites_the_statement_that_says_it(name, fact, words):
    crash = crashes_in(fixture(name))[0]
    line = getattr(crash.facts, fact)
    assert words in line.text
    assert line in crash.statements


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ("EXC_BAD_ACCESS (code=1, address=0x8)", "null-dereference"),
        ("EXC_BAD_ACCESS (code=EXC_ARM_DA_ALIGN, address=0x16f000001)", "misaligned-access"),
        ("EXC_BAD_INSTRUCTION (code=1, subcode=0x0)", "illegal-instruction"),
        ("EXC_BREAKPOINT (code=1, subcode=0x100003f00)", "deliberate-trap"),
    ],
)
def test_a_cpu_exception_stands_in_for_the_signal(reason, cause):
    assert crash_in(f"* thread #1, stop reason = {reason}\n frame #0: 0x100003f00 app`f + 4").verdict.cause == cause


def test_a_sanitizers_facts_are_read_inside_a_tombstone():
    message = "Abort message: '==812==WARNING: MemorySanitizer: use-of-uninitialized-value'"
    crash = crash_in(tombstone(ABORT, APP, lines=[message]))
    assert (crash.facts.checker, crash.verdict.cause) == ("msan", "uninitialized-memory")


@pytest.mark.parametrize("words", ["the renderer is uninitialised", "cannot open stack-overflow.html"])
def test_a_programs_own_words_are_not_a_checkers_finding(words):
    assert crash_in(tombstone(ABORT, APP, lines=[f"Abort message: '{words}'"])).verdict.cause == "abort"


def test_only_msan_can_be_misled_by_a_library_that_was_built_without_it():
    report = """
        ==7== Conditional jump or move depends on uninitialised value(s)
        ==7==    at 0x4011: EVP_DigestInit (in /usr/lib/libcrypto.so.3)
    """
    assert verdict_of(crash_in(report)) == ("uninitialized-memory", "confirmed")


def test_a_fact_from_the_lesser_copy_survives_the_merge():
    signal = "11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x8"
    short = tombstone(signal, APP, lines=["Cause: null pointer dereference"])
    crash = crash_in(short + tombstone(signal, APP, "00002000  /data/libapp.so (main+4)"))
    assert (len(crash.frames), crash.facts.null_pointer.number) == (2, 6)


def test_a_debuggers_other_threads_are_kept_once_each():
    crash = crash_in(fixture("gdb-threads"))
    printed = set(re.findall(r"(?m)^Thread (\d+) \(", text_of("gdb-threads")))
    assert len(crash.other_threads) == len(printed) - 1 > 0
    assert "Rescale" not in [frame.function for thread in crash.other_threads for frame in thread.frames]


def test_modules_come_from_a_map_or_a_list_of_libraries():
    library = next(module for module in crash_in(fixture("gdb-stripped")).modules if "libfaults" in module.path)
    assert (library.start, library.text_start) == (None, 0x7FFFF7FBCA90)
    rows = """
        memory map (3 entries):
            0000007a'00001000-0000007a'00001fff r--         0      1000  /data/libapp.so (BuildId: 00112233)
            0000007a'00002000-0000007a'00002fff r-x      1000      1000  /data/libapp.so (BuildId: 00112233)
            0000007a'00003000-0000007a'00003fff rw-         0      1000  [anon:.bss]
    """
    (library,) = crash_in(tombstone(ABORT, APP) + rows).modules
    assert library == Module("/data/libapp.so", 0x7A00001000, None, "00112233")


@pytest.mark.parametrize("name", ["arm64-dotprod", "hotspot-null"])
def test_the_memory_that_a_report_shows_can_be_read(name):
    crash = crash_in(fixture(name))
    assert crash.memory.read(crash.pc, len(crash.instruction.bytes)) == crash.instruction.bytes
    assert crash.memory.read(crash.pc + 4096, 4) == b""


def test_a_lost_row_of_a_hex_dump_does_not_shift_the_rest():
    head, heading, rows = text_of("hotspot-null").partition("Instructions: (pc=")
    lines = rows.splitlines(keepends=True)
    del lines[2]
    assert (
        crash_in(head + heading + "".join(lines)).instruction.bytes == crash_in(head + heading + rows).instruction.bytes
    )


@pytest.mark.parametrize("name", ["arm64-dotprod", "gdb-threads"])
def test_a_redacted_crash_keeps_neither_memory_nor_other_threads(name):
    crash = crash_in(fixture(name), redact=True)
    assert (crash.memory, crash.other_threads) == (None, [])


@pytest.mark.parametrize(
    ("frame", "language"),
    [
        ("/data/libapp.so (_ZN3app4DrawEi+4)", "c++"),
        ("/data/libapp.so (app::Draw(int) const+4)", "c++"),
        ("/data/libapp.so (_ZN3app4draw17h0123456789abcdefE+4)", "rust"),
        ("/data/libapp.so (app::draw::h0123456789abcdef+4)", "rust"),
        ("/data/app/x/base.apk (offset 0x1000) (com.example.Page.draw+6)", "java"),
        ("/system/framework/arm64/boot.oat", "java"),
        ("/data/libapp.so (draw+4)", None),
    ],
)
def test_a_frames_language(frame, language):
    assert crash_in(tombstone(ABORT, f"00001000  {frame}")).frames[0].language == language


def test_debug_information_shows_the_language():
    assert crash_in(fixture("arm64-write-null"), symbols=BINARIES).frames[0].language == "c"
