"""Passes the command's standard error on unchanged, and lets us read it as it goes by."""

import os
import select
import shutil
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

_CHUNK_BYTES = 1 << 16
_STANDARD_ERROR = 2
# A process that outlives the command may never stop writing.
_MOST_CHUNKS_DRAINED = 32
_CHATTY_WAKINGS, _CHATTY_SECONDS, _REST_SECONDS = 32, 0.1, 0.002
# A terminal holds only this much, and a writer that fills it must not wait for us.
_SMALL_BYTES = 4000


class Relay:
    """The command writes to `inlet`. On a terminal that is a terminal too, so it keeps its colours and progress bars.

    `on_data` is called with `lock` held, from any thread.
    """

    def __init__(self, on_data: Callable[[bytes], None]) -> None:
        self._on_data = on_data
        self.lock = threading.RLock()
        self._is_terminal = os.name == "posix" and os.isatty(_STANDARD_ERROR)
        self._outlet, self.inlet = _terminal() if self._is_terminal else os.pipe()
        self._is_open = True
        self._wakings: deque[float] = deque(maxlen=_CHATTY_WAKINGS)
        self._last_size = 0
        self._thread = threading.Thread(target=self._pump, daemon=True)
        self.fit_window()

    def start(self) -> None:
        """Once the command has its own copy of the inlet."""
        os.close(self.inlet)
        self._thread.start()

    def fit_window(self) -> None:
        if self._is_terminal and self._is_open:
            import termios

            with suppress(termios.error):
                termios.tcsetwinsize(self._outlet, termios.tcgetwinsize(_STANDARD_ERROR))

    def drain(self) -> None:
        """Passes on all that has been written so far."""
        with self.lock:
            for _ in range(_MOST_CHUNKS_DRAINED):
                if not (self._is_open and self._is_ready(0)):
                    break
                self._pass_on(self._read())

    def finish(self) -> None:
        """A daemon that the command has left would die of SIGPIPE, so `cat` takes our place."""
        if os.name != "posix":
            self._thread.join(timeout=1)
            return
        with self.lock:
            self.drain()
            if self._is_open and (cat := shutil.which("cat")):
                quiet = subprocess.DEVNULL
                subprocess.Popen(
                    [cat], stdin=self._outlet, stdout=_STANDARD_ERROR, stderr=quiet, start_new_session=True
                )
            self._is_open = False

    def _pump(self) -> None:
        while self._is_open:
            if os.name != "posix":
                self._pass_on(self._read())  # Windows cannot wait for a pipe but by reading it.
            elif self._is_ready(None):
                self.drain()
                self._rest_if_chatty()

    def _rest_if_chatty(self) -> None:
        """To wake us costs the writer more than its write does. A few lines are still passed on at once."""
        now = time.monotonic()
        self._wakings.append(now)
        is_chatty = len(self._wakings) == _CHATTY_WAKINGS and now - self._wakings[0] < _CHATTY_SECONDS
        if is_chatty and self._last_size < _SMALL_BYTES:
            time.sleep(_REST_SECONDS)

    def _is_ready(self, seconds: float | None) -> bool:
        try:
            return bool(select.select([self._outlet], [], [], seconds)[0])
        except OSError:
            return False

    def _read(self) -> bytes:
        try:
            return os.read(self._outlet, _CHUNK_BYTES)
        except OSError:
            return b""  # That is how a terminal ends.

    def _pass_on(self, data: bytes) -> None:
        with self.lock:
            self._on_data(data)
            self._is_open, self._last_size = bool(data), len(data) or self._last_size
            while data:
                try:
                    data = data[os.write(_STANDARD_ERROR, data) :]
                except BlockingIOError:
                    select.select([], [_STANDARD_ERROR], [])
                except BrokenPipeError:
                    # The command is to learn that its reader has gone, as it would without us.
                    self._is_open = False
                    os.close(self._outlet)
                    return
                except OSError:
                    return


def _terminal() -> tuple[int, int]:
    import termios

    outlet, inlet = os.openpty()
    modes = termios.tcgetattr(inlet)
    # The real terminal turns line feeds into its own line ends, and must not get them twice.
    modes[1] &= ~termios.OPOST
    termios.tcsetattr(inlet, termios.TCSANOW, modes)
    return outlet, inlet
