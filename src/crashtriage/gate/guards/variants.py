"""Recognises a library that is one of several builds, of which the program loads the one that fits the CPU."""

import posixpath
import re
from functools import cache

from crashtriage.gate.library import Library
from crashtriage.isa.cores import core_names, machine_of
from crashtriage.isa.tables import extensions, family_of
from crashtriage.model import Cpu

_BASELINE_WORDS = "generic baseline base basic default fallback compat portable plain noavx nosimd scalar ref x64 sse2"
# Words that are used for a build, but are no extension's name or hint, and no core's.
_OTHER_NAMES = {
    "x86": "spr=avx512fp16 skx=avx512f icelake=avx512f zen4=avx512f piledriver=fma v1= v2=sse4.2 v3=avx2 v4=avx512f",
    "arm64": "fp16=fullfp16 v8fp16=fullfp16 atomics=lse v80= v81=lse v82=lse v83=lse v84=lse v86=i8mm"
    " v90=sve2 v92=sve2",
    "arm": "vfpv3=vfp3",
}
# `armv8.2-a`, `v8_2` and `sse4.1` each become one word.
_versioned = re.compile(r"(?:arm)?(?P<name>v[89]|sse4)[._](?P<minor>\d)(?:[-_]?a\b|_\d\b)?")


def baseline_siblings(libraries: list[Library], cpu: Cpu) -> dict[Library, Library]:
    """By each library whose path names what the CPU may lack, one whose path is the same but for such words.

    A library that another is linked to is loaded whatever its name, unless that other is such a variant too.
    """
    # Words in a folder that holds them all tell no builds apart.
    common_start = posixpath.commonprefix([library.image.label.lower() for library in libraries])
    common_folder = re.sub(r"[^/\\!]*$", "", common_start)
    plain: dict[tuple[str, ...], Library] = {}
    named: dict[Library, tuple[str, ...]] = {}
    for library in libraries:
        key, needs = _split(library, common_folder)
        if all(cpu.supports(name) for name in needs):
            plain.setdefault(key, library)
        else:
            named[library] = key
    siblings = {library: plain[key] for library, key in named.items() if key in plain}
    linked = {other for library in libraries if library not in siblings for other in library.dependencies}
    return {library: sibling for library, sibling in siblings.items() if library not in linked}


def _split(library: Library, common_folder: str) -> tuple[tuple[str, ...], set[str]]:
    """The words of its path that name no build, and the extensions that the others name."""
    known = _needs_by_word(family_of(library.image.arch) or "")
    path = _versioned.sub(r"\g<name>\g<minor>", library.image.label.lower().removeprefix(common_folder))
    words = re.findall(r"[a-z0-9]+", re.sub(r"glibc-hwcaps.|x86[-_]64[-_](?=v\d)", "", path))
    rest = [word for word in words if word not in known]
    return tuple(rest), {name for word in words for name in known.get(word, ())}


@cache
def _needs_by_word(family: str) -> dict[str, frozenset[str]]:
    needs = {core: machine[family].has for core in core_names() if family in (machine := machine_of(core, [core]))}
    for extension in extensions(family).values():
        words = (re.sub(r"\W", "", extension.name), *extension.hints)
        needs |= dict.fromkeys(words, frozenset({extension.name}))
    others = (pair.split("=") for pair in _OTHER_NAMES[family].split())
    needs |= {word: frozenset(name.split()) for word, name in others}
    return needs | dict.fromkeys(_BASELINE_WORDS.split(), frozenset())
