"""The instructions of a library that a CPU lacks, by function."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import compress

from crashtriage.gate.guards.atomics import is_outline_atomic
from crashtriage.gate.library import Library
from crashtriage.gate.scan.result import ID_REGISTER
from crashtriage.model import Cpu

# In more of the functions than this, an extension may be the compiler's doing throughout.
COMMON_SHARE = 0.08
_STRETCHES, _LEAST_STRETCHES = 32, 28

# By the first extension that each lacks, the addresses of some instructions.
ByExtension = dict[str, list[int]]


class Lacking:
    def __init__(self, library: Library, cpu: Cpu) -> None:
        self._library = library
        texts = set(library.scan.needs)
        self._extension_by_text = {text: _first_lacking(text, cpu) for text in texts}
        runnable = (text.split() for text in texts if not self._extension_by_text[text])
        # What it uses besides, of what this CPU may or may not have.
        self.optional = {name for names in runnable for name in cpu.may_have.intersection(names)}
        # Both by the start of a function. The helpers of -moutline-atomics are set apart, and need no more thought.
        self.by_function: dict[int, ByExtension] = {}
        self.outline_atomics: dict[int, ByExtension] = {}
        is_arm64 = library.image.arch == "arm64"
        for start, found in self._functions():
            is_helper = is_arm64 and found.keys() == {"lse"} and self._are_outline_atomics(found["lse"])
            (self.outline_atomics if is_helper else self.by_function)[start] = found

    def lacks(self, needs_text: str) -> bool:
        return bool(self._extension_by_text[needs_text])

    @cached_property
    def commonest(self) -> list[tuple[str, int]]:
        """Each extension, with the number of functions that use it."""
        return Counter(extension for found in self.by_function.values() for extension in found).most_common()

    @cached_property
    def share(self) -> float:
        """Of the library's functions that have any."""
        return len(self._positions) / max(len(self._sizable_functions), 1)

    @cached_property
    def is_everywhere(self) -> bool:
        """Kernels lie together, whereas a compiler's flag leaves its mark in nearly every stretch of the library."""
        stretches = {position * _STRETCHES // len(self._sizable_functions) for position in self._positions}
        return self.share >= COMMON_SHARE and len(stretches) >= _LEAST_STRETCHES

    @cached_property
    def _sizable_functions(self) -> list[int]:
        return [start for start, end in self._library.layout.pieces() if end - start >= 16 or start in self.by_function]

    @cached_property
    def _positions(self) -> list[int]:
        return [index for index, start in enumerate(self._sizable_functions) if start in self.by_function]

    def _are_outline_atomics(self, addresses: list[int]) -> bool:
        return all(is_outline_atomic(self._library.image, address) for address in addresses)

    def _functions(self) -> Iterator[tuple[int, ByExtension]]:
        library, scan = self._library, self._library.scan
        extensions = list(map(self._extension_by_text.__getitem__, scan.needs))
        addresses = list(compress(scan.addresses, extensions))
        extensions = list(filter(None, extensions))
        low = 0
        while low < len(addresses):
            function = library.calls.function_at(addresses[low])
            high = max(bisect_left(addresses, function.stop, low), low + 1)
            here, names = addresses[low:high], extensions[low:high]
            if len(distinct := sorted(set(names))) == 1:
                yield function.start, {distinct[0]: here}
            else:
                yield function.start, {name: list(compress(here, map(name.__eq__, names))) for name in distinct}
            low = high


def _first_lacking(needs_text: str, cpu: Cpu) -> str:
    """Empty if it lacks none."""
    return next((name for name in needs_text.split() if name == ID_REGISTER or cpu.supports(name) is False), "")
