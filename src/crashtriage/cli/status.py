"""Exit statuses, and what goes to standard error."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from crashtriage.output.wording import inert

DONE, NO_CRASH, BAD_INPUT, GATE_TRIPPED, INTERRUPTED = 0, 1, 2, 3, 130


def say(kind: str, text: str) -> None:
    print(f"{kind}: {inert(text)}", file=sys.stderr, flush=True)


def leave_closed_pipe() -> NoReturn:
    """Whoever read our output has had enough, as `head` does. Python would complain when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(DONE)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives a function that shows how far the work is, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    from crashtriage.output.terminal import console_for, styled

    with console_for(sys.stderr).status("") as line:
        yield lambda text: line.update(styled(text))
