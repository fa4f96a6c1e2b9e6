"""The loader's own list of libraries (link.h). qemu's cores name no files, and an APK's name tells no library."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from crashtriage import limits
from crashtriage.dumps.memory import Words
from crashtriage.model import Mapping

_DT_DEBUG = 21
_DEBUG_VERSIONS = (1, 2)
_MAPPINGS_OF_A_PROGRAM = 8
_MOST_WORDS_SEARCHED = 1 << 19


class Loaded(NamedTuple):
    """The program is the first, and has an empty path."""

    bias: int
    path: str
    dynamic: int


def loaded_libraries(memory: Words, mappings: list[Mapping], program: int, dynamic: int | None) -> list[Loaded]:
    """`program` is an address near the program's start, and `dynamic` that of its dynamic section, if it is known.

    That section has a tag that points to the list. qemu leaves out the headers that tell where the section is, so
    there the program's data is searched for the tag.
    """
    own = [(each.start, each.end) for each in mappings if each.end > program][:_MAPPINGS_OF_A_PROGRAM]
    for start, end in [(dynamic, dynamic + 1024)] if dynamic else own:
        words = memory.words(start, min((end - start) // memory.word_size, _MOST_WORDS_SEARCHED))
        for index in _places_of(_DT_DEBUG, words[:-1]):
            with suppress(LookupError):
                debug = words[index + 1]
                first = memory.word_at(debug + memory.word_size)
                own_dynamic = memory.word_at(first + 2 * memory.word_size)
                if memory.integer_at(debug, 4) in _DEBUG_VERSIONS and start <= own_dynamic < end:
                    return list(_entries(memory, first))
    return []


def _places_of(wanted: int, words: list[int]) -> Iterator[int]:
    """`index` searches half a million words much faster than a loop of ours."""
    index = -1
    with suppress(ValueError):
        while True:
            index = words.index(wanted, index + 1)
            yield index


def _entries(memory: Words, entry: int) -> Iterator[Loaded]:
    seen: set[int] = set()
    while entry not in seen and len(seen) < limits.DUMP_MODULES and len(words := memory.words(entry, 4)) == 4:
        seen.add(entry)
        bias, name, dynamic, entry = words
        yield Loaded(bias, memory.path_at(name), dynamic)
