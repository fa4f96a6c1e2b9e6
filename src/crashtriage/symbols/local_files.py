"""Provides the binaries in the files, folders and archives that the user gave."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from crashtriage.binaries.build_ids import is_same_build, short_id
from crashtriage.binaries.disk import DiskFile
from crashtriage.binaries.elf.file import DAMAGE, Elf
from crashtriage.binaries.elf.image import ElfImage
from crashtriage.binaries.files import BinaryFile
from crashtriage.binaries.image import Image
from crashtriage.integers import align_down
from crashtriage.model import Notice, base_name
from crashtriage.symbols.listing import Listing
from crashtriage.symbols.provider import Provider, Search, Wanted

_PAGE = 4096
_MOST_FILES_NAMED = 3


class _Answer(NamedTuple):
    search: Search
    # The files that it rests on.
    disks: set[DiskFile]


class LocalFiles(Provider):
    """All the paths are one provider, because a build's code and its debug file often come from two of them."""

    def __init__(self, paths: list[str]) -> None:
        super().__init__()
        self._paths = paths
        self._listing = Listing(paths)
        self._images: dict[frozenset[Elf], Image] = {}
        self._index()

    def refresh(self) -> None:
        if self._listing.is_due():
            self._update()

    def find(self, wanted: Wanted) -> Search:
        if any(disk.has_changed() for disk in self._answer(wanted).disks):
            self._update()
        return self._answer(wanted).search

    def singled_out(self) -> list[str]:
        return self._singled_out

    def all_images(self) -> list[Image]:
        if any(file.disk.has_changed() for file in self._files if file.is_elf):
            self._update()
        return self._builds([file for file in self._files if file.is_elf])

    def _update(self) -> None:
        if self._listing.update():
            self._index()

    def _index(self) -> None:
        """Forgets every answer, but keeps the images whose files are still there."""
        self._files, self.notices = self._listing.files(), self._listing.notices()
        self._singled_out = [file.name for file in self._files if file.label in self._paths]
        self._by_label = {file.label: file for file in self._files}
        self._by_name: dict[str, list[BinaryFile]] = defaultdict(list)
        for file in self._files:
            self._by_name[_lookup_name(file.label)].append(file)
        self._by_build_id: dict[str, list[BinaryFile]] | None = None
        self._answers: dict[Wanted, _Answer] = {}
        opened = {file.elf for file in self._files if file.is_opened}
        self._images = {copies: image for copies, image in self._images.items() if copies <= opened}

    def _answer(self, wanted: Wanted) -> _Answer:
        if wanted not in self._answers:
            found = self._find(wanted)
            labels = [label for image in found.images for label in (image.label, image.names_label)]
            files = [self._by_label[label] for label in labels]
            files += self._by_name.get(_lookup_name(wanted.module), [])
            if wanted.module.endswith(".apk") and not found.is_proved:
                files += [file for file in self._files if _is_in_apk(file)]
            self._answers[wanted] = _Answer(found, {file.disk for file in files})
        return self._answers[wanted]

    def _find(self, wanted: Wanted) -> Search:
        module, build_id, arch, apk_offset = wanted[:4]
        if module.endswith(".apk"):
            files = self._in_apk(module, apk_offset)
            name = files[0].name if files else None
        else:
            files, name = self._by_name.get(_lookup_name(module), []), None
        if build_id and (image := self._with_build_id(build_id, files)):
            return Search([image], is_proved=True, name=name)
        fitting = [file for file in files if file.readable and (not arch or file.readable.arch == arch)]
        if unproved := [file for file in fitting if not (build_id and file.build_id)]:
            return Search(self._builds(unproved), name=name)
        return _why_not_found(wanted, files, fitting)

    def _with_build_id(self, build_id: str, likely: list[BinaryFile]) -> Image | None:
        """Files of the right name are tried first; all others only if those lack the code or the debug information."""
        likely = likely + self._by_name.get(build_id, [])
        image = self._build([file for file in likely if is_same_build(file.build_id, build_id)])
        return image if image and not image.lacks else self._build(self._all_with_build_id(build_id))

    def _build(self, files: list[BinaryFile]) -> Image | None:
        """Of files that have one build id."""
        symbol_file = next((file.symbol_file for file in files if file.symbol_file), None)
        if not (copies := _readable(files)):
            return symbol_file
        return self._image(copies).joined_with(symbol_file) if symbol_file else self._image(copies)

    def _all_with_build_id(self, build_id: str) -> list[BinaryFile]:
        if self._by_build_id is None:
            index = defaultdict(list)
            for file in self._files:
                if file.build_id:
                    index[short_id(file.build_id)].append(file)
            self._by_build_id = index
        alike = self._by_build_id.get(short_id(build_id), [])
        return [file for file in alike if is_same_build(file.build_id, build_id)]

    def _builds(self, files: list[BinaryFile]) -> list[Image]:
        """Copies of one build have one build id or, lacking that, the same code sections."""
        builds: dict[object, list[Elf]] = defaultdict(list)
        for elf in _readable(files):
            builds[elf.build_id or (elf.arch, *elf.code_ranges)].append(elf)
        images = []
        for copies in builds.values():
            by_id = self._with_build_id(copies[0].build_id, files) if copies[0].build_id else None
            images.append(by_id or self._image(copies + self._debug_files(copies[0], files)))
        for symbol_file in filter(None, (file.symbol_file for file in files)):
            if not any(is_same_build(image.build_id, symbol_file.build_id) for image in images):
                images.append(symbol_file)
        return images

    def _debug_files(self, elf: Elf, files: list[BinaryFile]) -> list[Elf]:
        """For a library that has no build id: the files that it links to, or that share its name."""
        names = {file.name for file in files}
        try:
            if linked := elf.debug_link():
                names.add(linked)
        except DAMAGE:
            self.notices.append(Notice("unreadable-binary", f"{elf.label}: its .gnu_debuglink is damaged"))
        others = _readable([file for name in sorted(names) for file in self._by_name.get(_lookup_name(name), [])])
        return [other for other in others if not other.build_id and other.code_ranges == elf.code_ranges]

    def _image(self, copies: list[Elf]) -> Image:
        key = frozenset(copies)
        if key not in self._images:
            for elf in copies:
                elf.companions = partial(self._companions_of, self._by_label[elf.label])
            self._images[key] = ElfImage(list(dict.fromkeys(copies)))
        return self._images[key]

    def companions(self, path: str, build_id: str | None) -> Iterator[Elf]:
        """A package of split DWARF may have any name."""
        name = base_name(path)
        if name.endswith(".dwp"):
            yield from _readable([file for file in self._files if file.name.endswith(".dwp")])
        else:
            yield from _readable(self._by_name.get(_lookup_name(name), []))
        if build_id:
            yield from _readable(self._all_with_build_id(build_id))

    def _companions_of(self, library: BinaryFile, path: str, build_id: str | None) -> Iterator[Elf]:
        yield from self.companions(path, build_id)
        if os.path.isfile(beside := os.path.join(os.path.dirname(library.disk.path), base_name(path))):
            yield from _readable([BinaryFile(beside)])

    def _in_apk(self, apk: str, offset: int | None) -> list[BinaryFile]:
        """An APK is renamed when it is installed, so one of another name counts if none of that name fits."""
        if offset is None:
            return []
        holders = [file for file in self._files if _is_mapped_from(file, offset)]
        return [file for file in holders if file.archive_name == apk] or holders


def _is_in_apk(file: BinaryFile) -> bool:
    return (file.archive_name or "").endswith(".apk")


def _is_mapped_from(file: BinaryFile, offset: int) -> bool:
    """Android prints where the library, or before 10 its code, is mapped from. Any other hit is another APK's."""
    if not _is_in_apk(file) or not file.stored_range or offset not in file.stored_range:
        return False
    if not file.elf:
        return False
    starts = {0, *(align_down(segment.offset, _PAGE) for segment in file.elf.segments)}
    return offset - file.stored_range.start in starts


def _why_not_found(wanted: Wanted, files: list[BinaryFile], fitting: list[BinaryFile]) -> Search:
    """`files` have the right name, and `fitting` the right architecture too."""
    if fitting:
        found = ", ".join(f"{file.label} has {file.build_id}" for file in fitting[:_MOST_FILES_NAMED])
        why = f"the crash ran build {wanted.build_id}, but {found}"
        return Search([], state="build-id-mismatch", why=why, is_near_miss=True)
    if damaged := next((file for file in files if not file.readable), None):
        return Search([], state="unreadable", why=f"{damaged.label}: {damaged.problem}", is_near_miss=True)
    if files:
        why = f"{files[0].label} is built for another architecture than {wanted.arch}"
        return Search([], why=why, is_near_miss=True)
    if wanted.build_id:
        missing = f"build id {wanted.build_id}"
    elif wanted.apk_offset:
        missing = f"a library at offset {wanted.apk_offset:#x}"
    else:
        missing = "this name"
    return Search([], why=f"no file given with -s has {missing}")


def _lookup_name(path: str) -> str:
    """The name that a frame would give this file, less any version; for one in a .build-id tree, its id."""
    path = path.replace(os.sep, "/")
    if in_tree := re.search(r"\.build-id/(?P<first_byte>\w\w)/(?P<rest>\w+)(?:\.debug)?$", path):
        return in_tree["first_byte"] + in_tree["rest"]
    name = path.rpartition("/")[2].rpartition("!")[2]
    name = re.sub(r"\.(?:debug|dbg|sym|unstripped)$", "", name)
    return re.sub(r"\.(?:sym|dbg)\.so$|\.so(?:\.\d{1,9}){1,4}$", ".so", name)


def _readable(files: list[BinaryFile]) -> list[Elf]:
    return [file.elf for file in files if file.is_elf and file.elf]
