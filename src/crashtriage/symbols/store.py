"""Finds the builds that a frame may have run in, among the files that the user gave."""

import os
import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from crashtriage.model import Notice, SymbolState
from crashtriage.symbols.elf import DAMAGE, Elf, c_string
from crashtriage.symbols.files import BinaryFile, binary_files
from crashtriage.symbols.library import Library

_PAGE = 4096


class Search(NamedTuple):
    """The builds that fit. `is_proved` says that the build id fits; with no builds, `state` and `why` explain."""

    libraries: list[Library]
    is_proved: bool = False
    state: SymbolState = "not-found"
    why: str = ""
    name: str | None = None


class SymbolStore:
    def __init__(self, paths: list[str]) -> None:
        self.notices: list[Notice] = []
        self._files = [file for path in paths for file in binary_files(path, self.notices)]
        self.named_files = [file for file in self._files if file.label in paths]
        self._by_name: dict[str, list[BinaryFile]] = defaultdict(list)
        for file in self._files:
            self._by_name[_key(file.label)].append(file)
        self._libraries: dict[tuple[str, ...], Library] = {}
        self._searches: dict[tuple[object, ...], Search] = {}
        for file in self.named_files:
            if not file.elf:
                self.notices.append(Notice("unreadable-binary", f"{file.label}: {file.problem}"))

    def find(self, module: str | None, build_id: str | None, arch: str | None, apk_offset: int | None = None) -> Search:
        key = (module, build_id, arch, apk_offset)
        if key not in self._searches:
            self._searches[key] = self._find(module or "", build_id, arch, apk_offset)
        return self._searches[key]

    def all_libraries(self) -> list[Library]:
        return self._builds([file for file in self._files if file.is_elf])

    def _find(self, module: str, build_id: str | None, arch: str | None, apk_offset: int | None) -> Search:
        files = self._in_apk(module, apk_offset) if module.endswith(".apk") else self._by_name.get(_key(module), [])
        name = files[0].name if files and module.endswith(".apk") else None
        if build_id and (library := self._with_build_id(build_id, files)):
            return Search([library], is_proved=True, name=name)
        fitting = [file for file in files if file.elf and (not arch or file.elf.arch == arch)]
        if unproved := [file for file in fitting if not (build_id and file.build_id)]:
            return Search(self._builds(unproved), name=name)
        if fitting:
            found = ", ".join(f"{file.label} has {file.build_id}" for file in fitting[:3])
            return Search([], state="build-id-mismatch", why=f"the crash ran build {build_id}, but {found}")
        if damaged := next((file for file in files if not file.elf), None):
            return Search([], state="unreadable", why=f"{damaged.label}: {damaged.problem}")
        if files:
            return Search([], why=f"{files[0].label} is built for another architecture than {arch}")
        wanted = (
            f"build id {build_id}"
            if build_id
            else f"a library at offset {apk_offset:#x}"
            if apk_offset
            else "this name"
        )
        return Search([], why=f"no file given with -s has {wanted}")

    def _with_build_id(self, build_id: str, likely: list[BinaryFile]) -> Library | None:
        """Files of the right name are tried first; all others only if those lack the code or the debug information."""
        copies = _readable([file for file in likely + self._by_name.get(build_id, []) if file.build_id == build_id])
        if not (any(elf.has_code for elf in copies) and any(elf.has(".debug_info") for elf in copies)):
            copies = _readable(self._by_build_id.get(build_id, []))
        return self._library(copies) if copies else None

    @cached_property
    def _by_build_id(self) -> dict[str, list[BinaryFile]]:
        index = defaultdict(list)
        for file in self._files:
            if file.build_id:
                index[file.build_id].append(file)
        return index

    def _builds(self, files: list[BinaryFile]) -> list[Library]:
        """Copies of one build have one build id or, lacking that, the same code sections."""
        builds: dict[object, list[Elf]] = defaultdict(list)
        for elf in _readable(files):
            builds[elf.build_id or (elf.arch, *elf.code_ranges)].append(elf)
        libraries = []
        for copies in builds.values():
            by_id = self._with_build_id(copies[0].build_id, files) if copies[0].build_id else None
            libraries.append(by_id or self._library(copies + self._namesakes(copies[0], files)))
        return libraries

    def _namesakes(self, elf: Elf, files: list[BinaryFile]) -> list[Elf]:
        """The debug files of a library that has no build id: those that it links to, or that share its name."""
        names = {file.name for file in files}
        try:
            names |= {c_string(elf.contents(".gnu_debuglink"), 0)} if elf.has(".gnu_debuglink") else set()
        except DAMAGE:
            self.notices.append(Notice("unreadable-binary", f"{elf.label}: its .gnu_debuglink is damaged"))
        others = _readable([file for name in sorted(names) for file in self._by_name.get(_key(name), [])])
        return [other for other in others if not other.build_id and other.code_ranges == elf.code_ranges]

    def _library(self, copies: list[Elf]) -> Library:
        unique = {elf.label: elf for elf in copies}
        key = tuple(sorted(unique))
        if key not in self._libraries:
            self._libraries[key] = Library(list(unique.values()))
        return self._libraries[key]

    def _in_apk(self, apk: str, offset: int | None) -> list[BinaryFile]:
        """Android prints where the library, or before 10 its code, is mapped from. Any other hit is another APK's."""
        if offset is None:
            return []
        holders = [
            file
            for file in self._files
            if (file.archive_name or "").endswith(".apk") and file.stored_range and offset in file.stored_range
            if file.elf and offset - file.stored_range.start in {0, *(s.offset & -_PAGE for s in file.elf.segments)}
        ]
        return [file for file in holders if file.archive_name == apk] or holders


def _key(path: str) -> str:
    """The name that a frame would give this file; for one in a .build-id tree, its id."""
    path = path.replace(os.sep, "/")
    if in_tree := re.search(r"\.build-id/(\w\w)/(\w+)(?:\.debug)?$", path):
        return in_tree[1] + in_tree[2]
    name = re.sub(r"\.(?:debug|dbg|sym|unstripped)$", "", path.rpartition("/")[2].rpartition("!")[2])
    return re.sub(r"\.(?:sym|dbg)\.so$|(?<=\.so)(?:\.\d{1,9}){1,4}$", lambda end: ".so" * end[0].endswith("so"), name)


def _readable(files: list[BinaryFile]) -> list[Elf]:
    return [file.elf for file in files if file.elf]
