"""Fetches one file over HTTP, within limits of time and size."""

import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from typing import IO

from crashtriage import __version__, limits
from crashtriage.errors import reason

_CHUNK_BYTES = 1 << 16
_PROGRESS_SECONDS = 2.0
_NOT_FOUND = 404


class ServerError(Exception):
    """The server is not worth asking again."""


class Download:
    """A thread does the work, since no socket's timeout bounds a look-up of a name, or a reply that trickles."""

    def __init__(self, url: str, file: IO[bytes]) -> None:
        self._url = url
        self._file = file
        self._received = 0
        self._expected: int | None = None
        self._is_found = True
        self._error: Exception | None = None

    def run(self, on_progress: Callable[[int, int | None], None]) -> bool:
        """Whether the server has the file. Raises ServerError, or ValueError if the fault is this file's alone."""
        thread, start = threading.Thread(target=self._work, daemon=True), time.monotonic()
        thread.start()
        while thread.is_alive():
            thread.join(_PROGRESS_SECONDS)
            elapsed = time.monotonic() - start
            allowed = limits.DOWNLOAD_WAIT_SECONDS + self._received / limits.DOWNLOAD_BYTES_A_SECOND
            if thread.is_alive() and elapsed > min(allowed, limits.DOWNLOAD_SECONDS):
                raise ServerError(f"it is too slow ({self._received:,} bytes in {elapsed:.0f} s)")
            if self._received and not self._error:
                on_progress(self._received, self._expected)
        if self._error:
            raise self._error
        return self._is_found

    def _work(self) -> None:
        try:
            self._copy()
        except urllib.error.HTTPError as error:
            self._is_found = False
            self._error = None if error.code == _NOT_FOUND else ValueError(f"it answers with status {error.code}")
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            self._error = ServerError(reason(cause) if isinstance(cause, Exception) else cause)
        except (ValueError, OverflowError) as error:
            # Besides our own: a redirection to a bad address, or a file that was closed once `run` had given up.
            self._error = ValueError(reason(error))

    def _copy(self) -> None:
        request = urllib.request.Request(self._url, headers={"User-Agent": f"crashtriage/{__version__}"})
        with urllib.request.urlopen(request, timeout=2 * limits.DOWNLOAD_WAIT_SECONDS) as response:
            self._expected = getattr(response, "length", None)
            while max(self._expected or 0, self._received) <= limits.DOWNLOAD_BYTES:
                if not (chunk := response.read1(_CHUNK_BYTES)):
                    break
                self._received += self._file.write(chunk)
            else:
                raise ValueError(f"the file is larger than the limit of {limits.DOWNLOAD_BYTES // limits.MB:,} MB")
        if self._received < (self._expected or 0):
            raise ValueError("the file came cut short")
