"""Finds the libraries to audit, and sorts them into packages, within which one library can call another."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from crashtriage.binaries.disk import DiskFile
from crashtriage.binaries.files import BinaryFile, binaries_in, is_archive, paths_under
from crashtriage.binaries.image import Image
from crashtriage.errors import InputError
from crashtriage.inputs.spool import Spool
from crashtriage.model import Notice, base_name

# An app bundle keeps copies of its libraries here, with their symbols. They are not shipped.
_BUNDLED_SYMBOLS = "!BUNDLE-METADATA/"
_library_name = re.compile(r"\.(?:so|node)(?:\.\d+)*$")


@dataclass(slots=True)
class Source:
    """A file on disk, which may be an archive."""

    path: str
    # The arguments that led to it, and the names of its other links.
    given: list[str]
    other_names: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Member:
    """A program or a library."""

    source: Source
    file: BinaryFile
    image: Image
    other_names: list[str]


@dataclass(slots=True)
class Package:
    members: list[Member] = field(default_factory=list)
    disks: list[DiskFile] = field(default_factory=list)
    errors: list[InputError] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    # The arguments of which a file was excluded, or could not be read.
    accounted_for: set[str] = field(default_factory=set)


def sources_in(paths: Sequence[str]) -> list[Source]:
    """Each file once, by its own name in preference to a symbolic link's."""
    sources: dict[object, Source] = {}
    for given in paths:
        for path in paths_under(given) if os.path.exists(given) else ():
            status = os.stat(path)
            source = sources.setdefault((status.st_dev, status.st_ino or path), Source(path, []))
            source.given.append(given)
            source.other_names.append(base_name(path))
            if os.path.islink(source.path) and not os.path.islink(path):
                source.path = path
    return list(sources.values())


def grouped(sources: list[Source]) -> Iterator[list[Source]]:
    """Each archive is a package, and all the other files together are one."""
    loose = []
    for source in sources:
        if is_archive(DiskFile(source.path), is_named=source.path in source.given):
            yield [source]
        else:
            loose.append(source)
    if loose:
        yield loose


def open_package(sources: list[Source], excluded: Sequence[str]) -> Package:
    package = Package()
    for source in sources:
        disk, notices = DiskFile(source.path), list[Notice]()
        package.disks.append(disk)
        errors_before = len(package.errors)
        if _is_excluded(source.path, excluded):
            package.accounted_for.update(source.given)
            continue
        # The members of an archive are all needed at once, so they wait in a temporary file.
        spool, by_content = Spool(), dict[object, Member]()
        for file in binaries_in(disk, notices, is_named=source.path in source.given):
            is_binary = file.label in source.given or file.is_elf or file.problem
            if _BUNDLED_SYMBOLS in file.label or not (is_binary or _library_name.search(file.name)):
                continue
            if _is_excluded(file.label, excluded):
                package.accounted_for.update(source.given)
            elif not is_binary:
                package.warnings.append(Notice("not-elf", f"{file.label} is not an ELF file, so it was not checked"))
            elif first := by_content.get(file.zip_identity or file):
                first.other_names.append(file.name)
            elif not (image := file.unpacked_into(spool).image()):
                package.errors.append(InputError(file.label, file.problem or ""))
            elif image.has_code and image.segments:
                other_names = source.other_names if file.label == source.path else []
                by_content[file.zip_identity or file] = Member(source, file, image, other_names)
        package.members += by_content.values()
        package.errors += [InputError(source.path, each.text.removeprefix(f"{source.path}: ")) for each in notices]
        if len(package.errors) > errors_before:
            package.accounted_for.update(source.given)
    return package


def _is_excluded(label: str, patterns: Sequence[str]) -> bool:
    """By its whole path, or by any end of that: its name, or the part inside an archive."""
    path = label.replace(os.sep, "/")
    ends = [path[index + 1 :] for index, character in enumerate(path) if character in "/!"]
    return any(fnmatchcase(form, pattern.replace(os.sep, "/")) for pattern in patterns for form in (path, *ends))
