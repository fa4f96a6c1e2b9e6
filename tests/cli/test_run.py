"""`run` leaves a command as it is, and gives one verdict for each death in it."""

import os
import shlex
import shutil
import signal
import subprocess
import sys

import pytest
from recorded_dumps import FOLDER, PROGRAM, SECRET, on_linux, runs_the_program
from support import COMMAND, ENVIRONMENT, checked, run

pytestmark = on_linux
PYTHON = [sys.executable, "-c"]
DEATHS = shlex.quote(str(PROGRAM))
needs_qemu = pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="it needs qemu-user")


@pytest.fixture
def watch(tmp_path):
    """Gives the finished process, with its verdicts as `crashes`."""

    def watch(*command, options=(), wrapper=()):
        arguments = ["run", "--json", "-o", "crashes.json", *options, "--", *map(str, command)]
        without_cores = ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh"]
        environment = ENVIRONMENT | {"PASSWORD": f"{SECRET}-in-environment"}
        done = subprocess.run(
            [*without_cores, *wrapper, *COMMAND, *arguments],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=60,
        )
        saved = (tmp_path / "crashes.json").read_text()
        assert SECRET not in saved + done.stderr
        assert "a bug in crashtriage" not in done.stderr
        done.crashes = checked(saved)["crashes"]
        done.causes = [crash["verdict"]["cause"] for crash in done.crashes]
        return done

    return watch


def test_a_healthy_command_keeps_its_streams_and_its_status():
    script = "cat; printf 'no line end \\303\\251' >&2; exit 5"
    done = run("run", "--", "sh", "-c", script, stdin=b"in\n")
    assert (done.returncode, done.stdout, done.stderr) == (5, "in\n", "no line end é")


def test_the_command_starts_with_the_signals_that_it_would_have_had():
    command = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    assert run("run", *command).stdout == subprocess.check_output(command, text=True)


def test_a_command_that_cannot_start(tmp_path):
    (tmp_path / "text").touch()
    missing, refused = run("run", "--", "no-such-command"), run("run", "--", tmp_path / "text")
    assert (missing.returncode, refused.returncode) == (127, 126)
    assert "command not found" in missing.stderr


def test_on_a_terminal_the_command_has_one():
    outlet, inlet = os.openpty()
    subprocess.run([*COMMAND, "run", *PYTHON, "import os; os.write(2, b'%d\\n' % os.isatty(2))"], stderr=inlet)
    assert os.read(outlet, 100) == b"1\r\n"


def test_a_signal_for_us_is_the_commands():
    script = "import signal, sys, time; signal.signal(15, lambda *_: sys.exit(9)); print(flush=True); time.sleep(30)"
    with subprocess.Popen([*COMMAND, "run", *PYTHON, script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 9


def test_a_daemon_outlives_the_run_and_can_still_write():
    done = run("run", "sh", "-c", "(sleep 1; echo late >&2; echo alive) &")
    assert (done.stdout, done.stderr) == ("alive\n", "late\n")


def test_pythons_line_joins_the_native_stack(watch):
    done = watch(*PYTHON, "import ctypes\ndef load(): ctypes.string_at(8)\nload()", SECRET)
    (crash,) = done.crashes
    assert (done.returncode, crash["format"], done.causes) == (139, "live", ["null-dereference"])
    assert crash["signal"] == {"name": "SIGSEGV", "code": "SEGV_MAPERR", "fault_address": "0x8"}
    assert "Python was in load (<string>:2)" in crash["verdict"]["summary"]
    # The frame that faulted is the C library's, and must not be folded away with the handler's.
    faulted = [frame for frame in crash["frames"] if frame["trust"] == "context"][-1]
    assert f"#{faulted['number']} " in done.stderr.partition("\nStack\n")[2].partition("\n\n")[0]


def test_a_timeout_shows_where_python_stands(watch):
    done = watch(*PYTHON, "import time\ndef nap(): time.sleep(60)\nnap()", options=["--timeout", "2"])
    (crash,) = done.crashes
    assert (done.returncode, crash["signal"]["name"]) == (124, None)
    assert "Python was in nap" in crash["verdict"]["summary"]


@pytest.mark.parametrize(("name", "causes"), [("KILL", ["out-of-memory"]), ("TERM", []), ("PIPE", [])])
def test_other_signals(watch, name, causes):
    done = watch("sh", "-c", f"kill -{name} $$")
    assert (done.returncode, done.causes) == (128 + getattr(signal, f"SIG{name}"), causes)


@runs_the_program
@pytest.mark.parametrize(
    ("name", "status", "cause", "function"),
    [
        ("newer", 132, "isa-mismatch", "Gemm"),
        ("truncated", 135, "mmap-fault", "ReadModel"),
        ("exhaust", 134, "out-of-memory", "Reserve"),
        ("text", 139, "invalid-access", "Prepare"),
        ("recurse", 139, "stack-overflow", "Descend"),
        ("raise-blocked-elsewhere", 139, "null-dereference", "Prepare"),
        ("handler-exits", 7, "null-dereference", "Prepare"),
    ],
)
def test_a_death_whatever_the_core_limit(watch, name, status, cause, function):
    done = watch(PROGRAM, name)
    (crash,) = done.crashes
    assert (done.returncode, done.causes, done.stdout) == (status, [cause], "")
    assert crash["frames"][crash["blame"]]["function"].startswith(function)
    assert crash["signal"]["code"] is not None
    assert f"{cause} (" in done.stderr


@runs_the_program
def test_a_fault_that_the_program_handles_is_no_crash(watch):
    done = watch(PROGRAM, "survive")
    assert (done.returncode, done.crashes, done.stderr) == (3, [], "")


@runs_the_program
def test_each_childs_death_counts_once_and_may_trip_the_gate(watch):
    script = f"{DEATHS} assert; cp {DEATHS} gone; ./gone null; rm gone; {DEATHS} throw 2>/dev/null; true"
    done = watch("sh", "-c", script)
    assert (done.returncode, done.causes) == (0, ["assertion-failure", "null-dereference", "uncaught-exception"])
    assert done.crashes[1]["pointer"]["expression"] == "tensor->params"
    assert watch("sh", "-c", script, options=["--fail-on-crash"]).returncode == 3


@runs_the_program
def test_one_programs_last_words_are_not_anothers(watch):
    earlier = r"""echo "a: a.c:1: main: Assertion \`n' failed." >&2"""
    done = watch(
        "sh", "-c", f"{earlier}; {DEATHS} handler-aborts 2>/dev/null; {earlier}; {DEATHS} terminate 2>/dev/null"
    )
    assert [crash["message"] for crash in done.crashes if crash["format"] == "live"] == [None, None]


@pytest.mark.parametrize("script", ["echo Segmentation fault >&2", "sleep 9 & kill -9 $!; wait $!; true"])
def test_where_nothing_has_crashed_words_alone_are_no_crash(watch, script):
    assert watch("sh", "-c", script).crashes == []


@runs_the_program
def test_an_ignored_signal_does_not_break_a_wait(watch):
    wait = "libc.epoll_wait(libc.epoll_create(1), ctypes.create_string_buffer(64), 1, 1000)"
    script = f"import ctypes, subprocess; libc = ctypes.CDLL(None); subprocess.Popen(['sleep', '0.2']); print({wait})"
    assert watch(*PYTHON, script).stdout == "0\n"


def test_a_script_needs_no_first_line_and_gets_no_variable_of_our_pythons(tmp_path):
    (tmp_path / "script").write_text("echo ${LC_CTYPE-none} $PYTHONFAULTHANDLER\n")
    (tmp_path / "script").chmod(0o755)
    bare = {name: value for name, value in ENVIRONMENT.items() if not name.startswith(("LC_", "LANG"))}
    assert subprocess.check_output([*COMMAND, "run", tmp_path / "script"], env=bare) == b"none 1\n"


@runs_the_program
def test_a_timeout_finds_the_deadlock_in_a_child_and_leaves_nothing_running(watch):
    done = watch("sh", "-c", f"sleep 100 & {DEATHS} deadlock", options=["--timeout", "1"])
    assert (done.returncode, done.causes) == (124, ["deadlock"])


@runs_the_program
def test_where_ptrace_is_denied_the_output_alone_is_analyzed(watch):
    # A process has only one tracer, so the outer run takes ptrace from the inner.
    done = watch(PROGRAM, "assert", wrapper=[*COMMAND, "run", "--"])
    (crash,) = done.crashes
    assert (done.returncode, done.causes, crash["frames"]) == (134, ["assertion-failure"], [])
    assert [warning["code"] for warning in crash["warnings"]] == ["not-traced"]


def test_on_another_system_the_output_alone_is_analyzed(tmp_path):
    elsewhere = "from crashtriage.running import command; command.sys = type('sys', (), {'platform': 'darwin'})"
    script = f"{elsewhere}; from crashtriage.cli import main; main()"
    done = subprocess.run(
        [*PYTHON, script, "run", "sh", "-c", "kill -SEGV $$"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, "only on Linux" in done.stderr, "invalid-access (possible)" in done.stderr) == (
        139,
        True,
        True,
    )


@runs_the_program
@needs_qemu
def test_under_an_old_cpu_the_guests_instruction_is_named(watch, tmp_path):
    done = watch(PROGRAM, "newer", options=["--cpu", "nehalem"])
    (crash,) = done.crashes
    assert (done.returncode, done.causes, crash["verdict"]["confidence"]) == (132, ["isa-mismatch"], "confirmed")
    assert (crash["instruction"]["extension"], crash["frames"][0]["line"]) == ("avx2", 50)
    assert [file.name for file in tmp_path.iterdir()] == ["crashes.json"]


@runs_the_program
@needs_qemu
def test_the_guest_is_shown_its_own_cpus_flags(watch):
    flags = watch("grep", "-m1", "^flags", "/proc/cpuinfo", options=["--cpu", "nehalem"]).stdout.split()
    assert ("sse2" in flags, "avx" in flags) == (True, False)


@runs_the_program
@needs_qemu
def test_a_program_that_the_guest_starts_is_not_taken_for_emulated(watch):
    assert "ran on the real CPU" in watch("sh", "-c", f"exec {DEATHS} none", options=["--cpu", "nehalem"]).stderr


def test_where_qemu_is_missing_it_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setitem(ENVIRONMENT, "PATH", str(tmp_path))
    done = run("run", "--cpu", "cortex-a53", FOLDER / "arm64" / "deaths")
    assert (done.returncode, "apt install qemu-user" in done.stderr) == (2, True)
