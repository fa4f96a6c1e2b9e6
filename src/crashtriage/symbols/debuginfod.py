"""Provides binaries from debuginfod servers, by build id, and keeps them in the user's cache."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from crashtriage import limits
from crashtriage.binaries.elf.file import Elf
from crashtriage.binaries.elf.image import ElfImage
from crashtriage.binaries.files import BinaryFile
from crashtriage.errors import CrashtriageError, reason
from crashtriage.model import Notice
from crashtriage.symbols.download import Download, ServerError
from crashtriage.symbols.provider import Provider, Search, Wanted

# An id becomes a part of a URL and of a path. A Windows module's has an odd number of digits.
_BUILD_ID = r"(?:[0-9a-f]{2}){4,64}"
_MOST_FAILURES = 3


class Debuginfod(Provider):
    def __init__(self, urls: list[str], on_progress: Callable[[str], None]) -> None:
        super().__init__()
        for url in urls:
            if not re.fullmatch(r"https?://[^\s/@?#]+(?:/[^\s?#]*)?", url):
                raise CrashtriageError(f"{url}: a debuginfod server is given as https://HOST or http://HOST:PORT")
        # How often each server has failed.
        self._failures = dict.fromkeys((url.rstrip("/") for url in urls), 0)
        self._on_progress = on_progress
        self._files: dict[tuple[str, str], Elf | None] = {}
        self._images: dict[tuple[Elf, ...], ElfImage] = {}

    def find(self, wanted: Wanted) -> Search:
        build_id = wanted.build_id or ""
        debug = self._file(build_id, "debuginfo", wanted.module) if "names" in wanted.needs else None
        needs_code = "code" in wanted.needs and not (debug and debug.has_code)
        code = self._file(build_id, "executable", wanted.module) if needs_code else None
        if not (copies := tuple(filter(None, (debug, code)))):
            why = (
                f"no debuginfod server gave build {build_id}" if build_id else "it has no build id to ask a server for"
            )
            return Search([], why=why)
        if copies not in self._images:
            self._images[copies] = ElfImage(list(copies))
        return Search([self._images[copies]], is_proved=True)

    def companions(self, path: str, build_id: str | None) -> Iterator[Elf]:
        if shared := self._file(build_id or "", "debuginfo", os.path.basename(path)):
            yield shared

    def _file(self, build_id: str, kind: str, name: str) -> Elf | None:
        if (build_id, kind) not in self._files and re.fullmatch(_BUILD_ID, build_id):
            try:
                elf = self._cached_or_fetched(build_id, kind, name)
            except (OSError, RuntimeError) as error:
                self._warn(f"the cache of debuginfod's files cannot be written ({reason(error)}); set XDG_CACHE_HOME")
                elf = None
            if elf:
                elf.companions = self.companions
            self._files[build_id, kind] = elf
        return self._files.get((build_id, kind))

    def _cached_or_fetched(self, build_id: str, kind: str, name: str) -> Elf | None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "crashtriage", "debuginfod")
        path = cache / f"{build_id}.{kind}"
        for server in self._failures:
            if elf := _checked(path, build_id):
                return elf
            if self._failures[server] < _MOST_FAILURES:
                self._ask(server, build_id, kind, name, path)
        return _checked(path, build_id)

    def _ask(self, server: str, build_id: str, kind: str, name: str, path: Path) -> None:
        """Only a whole file of the right build gets to `path`."""

        def show(received: int, expected: int | None) -> None:
            share = f" of {expected / limits.MB:.1f}" if expected and expected > received else ""
            self._on_progress(f"{name} ({kind}) from {urlsplit(server).netloc}: {received / limits.MB:.1f}{share} MB")

        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            partial = Path(folder, kind)
            try:
                with partial.open("wb") as file:
                    if not Download(f"{server}/buildid/{build_id}/{kind}", file).run(show):
                        return
                if not _checked(partial, build_id):
                    raise ValueError("what it sent is not a whole ELF file of that build")
                partial.replace(path)
            except (ServerError, ValueError) as error:
                self._failures[server] += _MOST_FAILURES if isinstance(error, ServerError) else 1
                self._warn(f"{server} failed to give {name}: {error}")

    def _warn(self, text: str) -> None:
        if (notice := Notice("debuginfod-failed", text)) not in self.notices:
            self.notices.append(notice)


def _checked(path: Path, build_id: str) -> Elf | None:
    elf = BinaryFile(str(path)).elf if path.is_file() else None
    return elf if elf and elf.build_id == build_id and not elf.damage else None
