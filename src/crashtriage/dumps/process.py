"""The one form of a stopped process, whichever source it came from."""

from dataclasses import dataclass
from typing import NamedTuple

from crashtriage.model import Crash, Signal
from crashtriage.model.frames import Thread


class HandledFault(NamedTuple):
    """A fault that was seen on its way to the program's own handler."""

    signal: Signal
    pc: int
    sp: int


@dataclass(slots=True)
class StoppedProcess:
    """`crash` has what needs no unwinding: the last signal, the memory, the mappings and the modules."""

    crash: Crash
    # With their registers. The one that took the signal is the first.
    threads: list[Thread]
    # The process that sent the signal, if it is known that one did.
    sender: int | None = None
    # Where the program began, which is where its main thread's stack ends.
    entry: int | None = None
    handled_fault: HandledFault | None = None

    @property
    def was_signalled_from_outside(self) -> bool:
        return self.crash.signal.name == "SIGQUIT" or self.sender not in (None, self.crash.process.pid)
