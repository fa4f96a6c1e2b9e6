"""Provides a dump's own libraries, from the paths that it records.

A dump may be a stranger's, so a path in it is never trusted: the file must be a regular one inside the root, must be
ELF, and must have the build id that the dump gives.
"""

import os
import posixpath
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from crashtriage.binaries.build_ids import is_same_build
from crashtriage.binaries.elf.file import DAMAGE, Elf
from crashtriage.binaries.elf.image import ElfImage
from crashtriage.binaries.files import BinaryFile
from crashtriage.binaries.image import Image
from crashtriage.symbols.provider import Provider, Search, Wanted

_DEBUG_FOLDER = "/usr/lib/debug"
# Crashpad records most libraries by their names alone, and a toolchain's sysroot need not mirror the recorded paths.
_USUAL_FOLDERS = """
    / /lib /usr/lib /lib64 /usr/lib64 /usr/local/lib /system/lib /system/lib64 /vendor/lib /vendor/lib64
    /apex/com.android.runtime/lib/bionic /apex/com.android.runtime/lib64/bionic
""".split()
_MULTIARCH = {
    "x86_64": "x86_64-linux-gnu", "x86": "i386-linux-gnu", "arm64": "aarch64-linux-gnu", "arm": "arm-linux-gnueabihf",
}  # fmt: skip
_MOST_LINKS = 40


class Sysroot(Provider):
    """With no `root`, this machine's own files are used, but never by their names alone.

    `others` may have the rest of a file's debug information.
    """

    def __init__(self, root: str | None, others: list[Provider]) -> None:
        super().__init__()
        self._others = others
        self._root = root or "/"
        self._is_explicit = root is not None
        self._files: dict[str, BinaryFile] = {}
        self._images: dict[Elf, Image] = {}

    def find(self, wanted: Wanted) -> Search:
        if not wanted.path:
            return Search([])
        recorded = self._at([self._absolute(wanted.path)], wanted)
        folders = (*_USUAL_FOLDERS, *(f"{lib}/{_MULTIARCH.get(wanted.arch or '')}" for lib in ("/lib", "/usr/lib")))
        namesakes = chain(recorded, self._at((f"{folder}/{wanted.module}" for folder in folders), wanted))
        if wanted.build_id:
            return self._by_build_id(wanted.build_id, wanted.path, namesakes)
        if found := next(namesakes if self._is_explicit else recorded if wanted.is_running else iter(()), None):
            return Search([self._image(*found)], is_proved=wanted.is_running)
        return Search([], why="the dump has no build id for it; give the very file with -s, or --sysroot")

    def _absolute(self, path: str) -> str:
        """qemu records a program as it was typed, and leaves its core in the folder where that was done."""
        return path if self._is_explicit else posixpath.join(os.getcwd(), path)

    def _at(self, paths: Iterable[str], wanted: Wanted) -> Iterator[tuple[Elf, str]]:
        return ((elf, path) for path in paths for elf in self._opened([path]) if elf.arch == wanted.arch)

    def _by_build_id(self, build_id: str, path: str, namesakes: Iterator[tuple[Elf, str]]) -> Search:
        other = None
        for elf, its_path in chain(namesakes, ((debug, path) for debug in self._in_debug_folder(build_id))):
            if is_same_build(elf.build_id, build_id):
                return Search([self._image(elf, its_path)], is_proved=True)
            other = other or elf
        if other:
            why = f"the crash ran build {build_id}, but {other.label} has {other.build_id or 'none'}"
            return Search([], state="build-id-mismatch", why=why, is_near_miss=True)
        return Search([], why=f"build {build_id} was not found; give it with -s, or its system with --sysroot")

    def _image(self, elf: Elf, path: str) -> Image:
        if elf not in self._images:
            copies = [elf] if elf.has(".debug_info") else [elf, *self._debug_files(elf, path)]
            for copy in copies:
                copy.companions = partial(self._companions_of, path)
            self._images[elf] = ElfImage(list(dict.fromkeys(copies)))
        return self._images[elf]

    def _debug_files(self, elf: Elf, path: str) -> Iterator[Elf]:
        """Where gdb looks for them."""
        if elf.build_id:
            yield from self._in_debug_folder(elf.build_id)
        try:
            linked, folder = elf.debug_link(), posixpath.dirname(path)
        except DAMAGE:
            return
        places = (folder, f"{folder}/.debug", f"{_DEBUG_FOLDER}/{folder}") if linked else ()
        for other in self._opened(f"{place}/{linked}" for place in places):
            if other.build_id == elf.build_id and other.code_ranges == elf.code_ranges:
                yield other

    def _in_debug_folder(self, build_id: str) -> Iterator[Elf]:
        path = f"{_DEBUG_FOLDER}/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
        found = (self._open(_inside(root, path)) for root in dict.fromkeys([self._root, "/"]))
        return (elf for elf in found if elf and elf.build_id == build_id)

    def _companions_of(self, library: str, path: str, build_id: str | None) -> Iterator[Elf]:
        folder = posixpath.dirname(library)
        yield from self._opened([posixpath.join(folder, path), posixpath.join(folder, posixpath.basename(path))])
        if build_id:
            yield from self._in_debug_folder(build_id)
        for provider in self._others:
            yield from provider.companions(path, build_id)

    def _opened(self, paths: Iterable[str]) -> Iterator[Elf]:
        return filter(None, (self._open(_inside(self._root, path)) for path in paths))

    def _open(self, path: str | None) -> Elf | None:
        # isfile leaves out what would block or never end: pipes and devices.
        if not path or not os.path.isfile(path):
            return None
        if path not in self._files or self._files[path].disk.has_changed():
            self._files[path] = BinaryFile(path)
        return self._files[path].elf


def _inside(root: str, path: str) -> str | None:
    """The path as a process would see it whose root is `root`, so that neither `..` nor a link leads out of that."""
    resolved: list[str] = []
    pending, links = path.split("/")[::-1], 0
    while pending:
        part = pending.pop()
        here = os.path.join(root, *resolved, part)
        if os.path.basename(part) != part or links > _MOST_LINKS:
            return None  # On Windows, a backslash or a drive would lead elsewhere.
        if part in ("", ".", ".."):
            resolved = resolved[:-1] if part == ".." else resolved
        elif os.path.islink(here):
            target, links = os.readlink(here), links + 1
            resolved = [] if target.startswith("/") else resolved
            pending += target.split("/")[::-1]
        elif os.path.exists(here):
            resolved.append(part)
        else:
            return None
    return os.path.join(root, *resolved)
