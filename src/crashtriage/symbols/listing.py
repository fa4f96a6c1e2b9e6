"""The files under the user's symbol paths, which a build may change while a log is being followed."""

import os
import time
from typing import NamedTuple

from crashtriage.binaries.disk import DiskFile
from crashtriage.binaries.files import BinaryFile, binaries_in, paths_under
from crashtriage.errors import CrashtriageError
from crashtriage.model import Notice

# The folders are gone through again only after this many times as long as it took, so a large tree slows no run.
_REST_FACTOR = 50


class _Entry(NamedTuple):
    disk: DiskFile
    # More than one, for an archive.
    files: list[BinaryFile]
    notices: list[Notice]


class Listing:
    """A file that has not changed keeps its `BinaryFile`, and so all that has been read of it."""

    def __init__(self, paths: list[str]) -> None:
        for path in paths:
            if not os.path.exists(path):
                raise CrashtriageError(f"{path}: no such file or folder")
        self._paths = paths
        self._entries: dict[str, _Entry] = {}
        self._damaged: list[DiskFile] = []
        self._next_update = 0.0
        self.update()

    def files(self) -> list[BinaryFile]:
        return [file for entry in self._entries.values() for file in entry.files]

    def notices(self) -> list[Notice]:
        return [notice for entry in self._entries.values() for notice in entry.notices]

    def is_due(self) -> bool:
        """Whether it is time to `update`. A damaged file may have been only half written, so it is watched closely."""
        return time.monotonic() >= self._next_update or any(disk.has_changed() for disk in self._damaged)

    def update(self) -> bool:
        """Goes through the paths again, and tells whether any file has come, gone or changed."""
        start, before = time.thread_time(), self._entries
        found = dict.fromkeys(file for path in self._paths for file in paths_under(path))
        self._entries = {
            file: before[file] if file in before and not before[file].disk.has_changed() else self._read(file)
            for file in found
        }
        self._damaged = [entry.disk for entry in self._entries.values() if entry.notices]
        self._next_update = time.monotonic() + (time.thread_time() - start) * _REST_FACTOR
        return self._entries != before

    def _read(self, path: str) -> _Entry:
        disk, is_named = DiskFile(path), path in self._paths
        notices: list[Notice] = []
        files = list(binaries_in(disk, notices, is_named=is_named))
        for file in files:
            if is_named and file.label == path and not file.readable:
                notices.append(Notice("unreadable-binary", f"{path}: {file.problem}"))
        return _Entry(disk, files, notices)
