"""The file that -o names. It never takes the place of an input, and never holds half a result."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from crashtriage.errors import CrashtriageError, reason
from crashtriage.inputs.files import files_in, identity_of
from crashtriage.inputs.kinds import binary_kind

_HEAD_BYTES = 512


def refuse_to_overwrite(output: str, inputs: Iterable[str], symbols: Iterable[str]) -> None:
    """Raises CrashtriageError if the run would read `output`, under that name or any other."""
    identity = identity_of(output)
    if identity is None or not os.path.getsize(output):
        return
    for path in inputs:
        files = (file for files in files_in(path, lambda error: None) for file in files)
        if identity in map(identity_of, [sys.stdin] if path == "-" else files):
            place = f"lies in the input folder {path}" if os.path.isdir(path) else "is also an input"
            raise CrashtriageError(f"{output} {place}; give -o another file, or delete it first")
    if symbols:
        refuse_to_overwrite_binary(output, symbols, "-s")


def refuse_to_overwrite_binary(output: str, paths: Iterable[str], user: str) -> None:
    """Any file in a build folder may be a library, whatever its name, but an earlier result there is none."""
    if not os.path.isfile(output):
        return
    with suppress(OSError), open(output, "rb") as file:
        if binary_kind(file.read(_HEAD_BYTES)) or identity_of(output) in map(identity_of, paths):
            raise CrashtriageError(f"{output} is a library or an archive that {user} may need; give -o another file")


class OutputFile:
    """Gathers what is written to `stream`, and puts it in the file on `save`. Until then the file stays as it was."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.stream = io.TextIOWrapper(_scratch_file(), "utf-8", "backslashreplace")
        self._real_path = os.path.realpath(path)
        self._is_saved = False
        is_standard_stream = identity_of(path) in {identity_of(sys.stdout), identity_of(sys.stderr)} - {None}
        # /dev/stdout or a named pipe has no content to protect, and must not be replaced.
        self._is_device = is_standard_stream or (os.path.exists(path) and not os.path.isfile(path))
        self._file: IO[bytes] | None = None
        with self._errors():
            # Opening changes nothing in a file that exists, and shows now what would fail after all the work.
            if os.path.exists(path):
                self._file = open(path, "ab")  # noqa: SIM115
            else:
                _scratch_file(os.path.dirname(self._real_path)).close()

    def save(self) -> None:
        """Call it only where the result so far is whole. A later call adds what has been written since."""
        import shutil

        with self._errors():
            self.stream.seek(0)
            if not self._is_saved and not self._is_device:
                self._replace()
            if self._file:
                shutil.copyfileobj(self.stream.buffer, self._file)
                self._file.flush()
            self._is_saved = True
            self.stream.seek(0)
            self.stream.truncate()

    def _replace(self) -> None:
        """Renames a whole new file over the old one, so that a full disk or a kill leaves the old one."""
        import shutil

        folder, name = os.path.split(self._real_path)
        if self._file:
            self._file.close()
        if os.access(folder, os.W_OK):
            partial = os.path.join(folder, f".{name[:100]}.{os.getpid()}.partial")
            try:
                with open(partial, "xb") as file:
                    shutil.copyfileobj(self.stream.buffer, file)
                if self._file:
                    shutil.copymode(self._real_path, partial)
                # Unlike os.replace, this also works on a file that is mounted into a container.
                shutil.move(partial, self._real_path)
            finally:
                with suppress(FileNotFoundError):
                    os.remove(partial)
        else:
            os.truncate(self._real_path, 0)
        self._file = open(self._real_path, "ab")  # noqa: SIM115

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            self._file = None
        except OSError as error:
            raise CrashtriageError(f"cannot write {self.path}: {reason(error)}") from error


def _scratch_file(folder: str | None = None) -> IO[bytes]:
    import tempfile

    return tempfile.TemporaryFile(dir=folder)
