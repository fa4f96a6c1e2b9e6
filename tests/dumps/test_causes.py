"""Real cores and minidumps get their causes, and give away nothing else that the process held."""

import struct

import pytest
from recorded_dumps import FOLDER, NO_SYSROOT, SECRET, bytes_of, crash_of, names_in
from support import evidence_of, run, verdict_of

CAUSES = {
    "x86_64/newer.core": ("isa-mismatch", "likely", "Gemm", "XOP"),
    "x86_64/newer.dmp": ("isa-mismatch", "likely", "Gemm", "XOP"),
    "arm64/newer.core": ("isa-mismatch", "confirmed", "Gemm", "dotprod"),
    "arm/newer.core": ("isa-mismatch", "confirmed", "Gemm", "hwdiv"),
    "x86_64/truncated.core": ("mmap-fault", "confirmed", "ReadModel", "/opt/demo/model.bin"),
    "x86_64/truncated.dmp": ("mmap-fault", "likely", "ReadModel", "nothing behind it"),
    "x86_64/exhaust.core": ("out-of-memory", "confirmed", "Reserve", "std::bad_alloc"),
    "x86_64/exhaust.dmp": ("out-of-memory", "likely", "Reserve", "operator new"),
    "arm64/exhaust.core": ("out-of-memory", "confirmed", "Reserve", "std::bad_alloc"),
    "arm/exhaust.core": ("out-of-memory", "confirmed", "Reserve", "std::bad_alloc"),
    "x86_64/null.core": ("null-dereference", "confirmed", "Prepare", "`tensor->params` is null"),
    "x86_64/null.dmp": ("null-dereference", "confirmed", "Prepare", "`tensor->params` is null"),
    "arm64/null.core": ("null-dereference", "confirmed", "Prepare", "`tensor->params` is null"),
    "arm/null.core": ("null-dereference", "confirmed", "Prepare", "`tensor->params` is null"),
    "x86_64/call.core": ("null-dereference", "confirmed", "Notify", "`on_done` is null"),
    "arm64/call.core": ("null-dereference", "confirmed", "Notify", "`on_done` is null"),
    "arm/call.core": ("null-dereference", "confirmed", "Notify", "`on_done` is null"),
    "x86_64/assert.core": ("assertion-failure", "confirmed", "CheckRows", "`rows > 100`"),
    "x86_64/assert.dmp": ("assertion-failure", "likely", "CheckRows", "A check failed"),
    "x86_64/throw.core": ("uncaught-exception", "confirmed", "Load", "the BadModel"),
    "x86_64/rethrow.core": ("uncaught-exception", "confirmed", "Rethrow", "the BadModel"),
    "x86_64/recurse.core": ("stack-overflow", "confirmed", "Descend", "recursion"),
    "x86_64/overrun.core": ("buffer-overflow", "likely", "Overrun", "guard page"),
    "x86_64/text.core": ("invalid-access", "possible", "Prepare", "bytes are text"),
    "x86_64/deadlock-self.core": ("deadlock", "confirmed", "Book", "holds itself"),
    "x86_64/deadlock-join.core": ("deadlock", "confirmed", "Book", "to end"),
    "x86_64/deadlock-rwlock.core": ("deadlock", "confirmed", "Query", "read-write lock `table`"),
    "x86_64/watchdog.core": ("deadlock", "likely", "Book", "holds itself"),
    "x86_64/lambda.core": ("null-dereference", "confirmed", "std::thread::_State_impl", "(deaths.cc:183)"),
    "x86_64/abandoned.core": ("deadlock", "likely", "Book", "is gone"),
    "x86_64/contended.core": ("deadlock", "possible", "Book", "that thread is in Nap"),
}


@pytest.mark.parametrize("name", CAUSES)
def test_the_cause(name):
    cause, confidence, function, words = CAUSES[name]
    crash = crash_of(name)
    assert verdict_of(crash) == (cause, confidence)
    assert crash.blamed_frame.function.startswith(function)
    assert words in crash.verdict.summary
    assert (crash.format, crash.arch) == ("minidump" if name.endswith("dmp") else "core", name.partition("/")[0])
    assert (crash.process.name, crash.memory) == ("deaths", None)


@pytest.mark.parametrize(
    "name", ["x86_64/deadlock.core", "x86_64/deadlock.gcore", "arm64/deadlock.core", "arm/deadlock.core"]
)
def test_a_cycle_names_both_places_and_both_locks(name):
    crash = crash_of(name)
    assert verdict_of(crash) == ("deadlock", "confirmed")
    assert "in Transfer (deaths.cc:93) for the mutex `journal`" in crash.verdict.summary
    assert "in Audit (deaths.cc:100) for the mutex `accounts`" in crash.verdict.summary
    assert crash.process.tid != crash.process.pid


def test_a_deadlock_survives_redaction_and_shows_the_other_thread():
    assert verdict_of(crash_of("x86_64/deadlock.core", redact=True)) == ("deadlock", "confirmed")
    shown = run("analyze", FOLDER / "x86_64/deadlock.core.xz", "-s", FOLDER / "x86_64/deaths").stdout
    assert "Audit(void*)" in shown.partition("\nThread ")[2]


@pytest.mark.parametrize("name", ["raise-again", "raise-plain", "raise-blocked", "handler-aborts"])
def test_after_a_handler_the_first_fault_is_reported(name):
    crash, plain = crash_of(f"x86_64/{name}.core"), crash_of("x86_64/null.core")
    assert (crash.signal, crash.verdict.summary) == (plain.signal, plain.verdict.summary)
    assert crash.signature == plain.signature
    assert crash.pc == crash.blamed_frame.pc


@pytest.mark.parametrize("name", ["x86_64/raise-blocked-elsewhere", "arm64/raise-again", "arm/raise-again"])
def test_the_first_fault_on_another_stack_and_on_arm(name):
    assert crash_of(f"{name}.core").verdict.summary.startswith("`tensor->params` is null in Prepare")


def test_a_fault_inside_a_timers_handler_is_the_handlers_own():
    crash = crash_of("x86_64/timer-crashes.core")
    assert (crash.blame, names_in(crash.frames)[:4]) == (0, ["Prepare", "UseNull", "CrashInHandler", "Spin"])


def test_an_exception_that_was_caught_is_not_in_flight():
    crash = crash_of("x86_64/terminate.core")
    assert (crash.verdict.cause, crash.message) == ("uncaught-exception", None)


def test_a_stack_overflow_shows_its_guard_page_and_is_followed_to_the_threads_start():
    crash = crash_of("x86_64/recurse.core")
    assert "guard page under the thread's stack, which has 128 KB" in evidence_of(crash)
    assert (len(crash.frames) > 400, crash.frames[-1].module) == (True, "libc.so.6")


def test_text_that_is_left_in_a_register_is_not_given():
    core, registers = bytes_of("x86_64/truncated.core"), crash_of("x86_64/truncated.core").registers
    before = struct.pack("<2Q", registers["r15"], registers["r14"]) + struct.pack("<Q", registers["r13"])
    left = crash_of("x86_64/truncated.core", core.replace(before, b"hunter2!" + before[8:], 1)).registers
    assert registers.keys() - left.keys() == {"r15"}


def test_the_abort_message_needs_no_library():
    assert crash_of("x86_64/assert.core", symbols=()).message.endswith("Assertion `rows > 100' failed.")


@pytest.mark.parametrize("form", [["--full"], ["-f", "json"], ["-f", "markdown"], ["-f", "reply"], ["-f", "sarif"]])
def test_nothing_else_of_the_memory_the_arguments_or_the_environment_is_shown(form):
    held = bytes_of("x86_64/throw.core")
    assert all(f"{SECRET}-in-{place}".encode() in held for place in ("environment", "argument", "exception"))
    done = run("analyze", FOLDER / "x86_64", "-s", FOLDER / "x86_64/deaths", "--sysroot", NO_SYSROOT, *form)
    assert done.returncode == 0
    assert SECRET not in done.stdout + done.stderr
