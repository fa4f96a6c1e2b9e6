"""Starts the command as a shell would, and passes on the signals that are meant for it."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

NOT_RUNNABLE, NOT_FOUND = 126, 127
_STANDARD_ERROR = 2
_FIRST_LINE_BYTES = 80
_FROM_THE_TERMINAL = ("SIGINT", "SIGQUIT", "SIGTSTP")


class CannotStart(Exception):
    """`status` is the one that a shell gives for it."""

    def __init__(self, name: str, error: OSError) -> None:
        is_missing = error.errno == errno.ENOENT
        has_file = is_missing and shutil.which(name)
        why = "its interpreter or loader was not found" if has_file else "command not found" if is_missing else None
        hint = "; for another processor's program, add --cpu" if error.errno == errno.ENOEXEC else ""
        super().__init__(f"{name}: {why or error.strerror}{hint}")
        self.status = NOT_FOUND if is_missing else NOT_RUNNABLE


def environment() -> dict[str, str]:
    """With it, any Python among the processes prints its own stack as it dies."""
    variables = {"PYTHONFAULTHANDLER": "1"} | dict(os.environ)
    # In the C locale, our own Python has set this for itself.
    with suppress(OSError), open("/proc/self/environ", "rb") as original:
        if b"\0LC_CTYPE=" not in b"\0" + original.read():
            variables.pop("LC_CTYPE", None)
    return variables


def start(command: list[str], stderr: int) -> "subprocess.Popen[bytes]":
    try:
        # Other descriptors stay open, such as those of make's jobserver.
        return subprocess.Popen(command, stderr=stderr, env=environment(), close_fds=False)
    except OSError as error:
        raise CannotStart(command[0], error) from error


class HeldChild:
    """A child that becomes the command only once it is released, so that it can be traced from its first step."""

    def __init__(self, command: list[str], stderr: int) -> None:
        self._name = command[0]
        gate, self._gate = os.pipe()
        self._failures, failures = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.close(self._gate)
                os.dup2(stderr, _STANDARD_ERROR)
                # Python ignores these, and a program would inherit that.
                for number in (signal.SIGPIPE, signal.SIGXFSZ):
                    signal.signal(number, signal.SIG_DFL)
                if os.read(gate, 1):
                    _become(command)
            except OSError as error:
                os.write(failures, bytes([error.errno or 0]))
            finally:
                os._exit(NOT_RUNNABLE)
        os.close(gate)
        os.close(failures)

    def release(self) -> None:
        os.write(self._gate, b"!")
        os.close(self._gate)

    def check_start(self) -> None:
        """Once the child has ended: raises CannotStart if it never became the command."""
        with open(self._failures, "rb") as failures:
            if failure := failures.read(1):
                raise CannotStart(self._name, OSError(failure[0], os.strerror(failure[0])))


def _become(command: list[str]) -> None:
    try:
        os.execvpe(command[0], command, environment())
    except OSError as error:
        # A shell takes a text with no `#!` for a script of its own.
        script = shutil.which(command[0]) if error.errno == errno.ENOEXEC else None
        if not script or not _is_text(script):
            raise
        os.execve("/bin/sh", ["sh", script, *command[1:]], environment())


def _is_text(path: str) -> bool:
    with open(path, "rb") as file:
        return b"\0" not in file.readline(_FIRST_LINE_BYTES)


def forward_signals(pid: int, on_resize: Callable[[], None], *also: str) -> None:
    """We outlast whatever ends the command, and exit with its status."""

    def forward(number: int, frame: object) -> None:
        # A terminal sends these to the command as well.
        if signal.Signals(number).name not in _FROM_THE_TERMINAL or not is_in_foreground():
            with suppress(OSError):
                os.kill(pid, number)

    for name in ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGALRM", *also):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), forward)
    if hasattr(signal, "SIGWINCH"):
        signal.signal(signal.SIGWINCH, lambda number, frame: on_resize())


def is_in_foreground() -> bool:
    return sys.platform == "win32" or _foreground_group() == os.getpgrp()


def has_terminal() -> bool:
    return _foreground_group() is not None


def _foreground_group() -> int | None:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno())
    return None


def end_as_interrupted() -> None:
    """A shell leaves its loop only if the command has died of Ctrl-C, and not if that has exited with 130."""
    if sys.platform != "win32" and is_in_foreground():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
