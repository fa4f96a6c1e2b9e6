"""Tells the functions that are chosen for the CPU at run time, and called through a pointer, from all the others."""

import re
from collections.abc import Iterator
from functools import cached_property

from crashtriage.gate.guards.checks import Checks
from crashtriage.gate.guards.dispatch import Dispatch
from crashtriage.gate.library import Library
from crashtriage.gate.taken_addresses import addresses_taken_in
from crashtriage.isa.calls import code_address
from crashtriage.model.audits import Guard

# Nothing says where a table ends, so it is read this far at most, and only while pointers keep coming.
_LONGEST_TABLE_WORDS, _LONGEST_GAP_WORDS = 2048, 24
_DEEPEST_TABLE, _DEEPEST_HELPER = 2, 2
_MOST_OTHER_CALLEES = 5
# A smaller word is taken for a number, since only a library's headers lie so low.
_LARGEST_NUMBER = 1024
# In a table of methods for Python, Lua or JNI, a name or a signature stands just before each function.
_method_name = re.compile(rb"[A-Za-z_]\w{1,80}\0|\([\w/;\[$]{0,200}\)[\w/;\[$]{1,100}\0")
_kernel_name = re.compile(rb"(?i)avx|sse\d|neon|sve|fma|asimd|dotprod|i8mm|fp16|bmi|clmul|aes_?ni|haswell|skylake")


class Pointers:
    def __init__(self, library: Library, checks: Checks, dispatch: Dispatch) -> None:
        self._library, self._image, self._checks, self._dispatch = library, library.image, checks, dispatch
        self._places_read: set[int] = set()

    def guard_of(self, start: int) -> Guard | None:
        """For a function that nothing calls directly."""
        if start in self._resolvers_choices:
            return "ifunc"
        if not self._dispatch.may_have_kernels:
            return None
        if start in self._chosen:
            return "pointer"
        if not self._is_kernel_or_wrapper(start):
            return None
        tables = self._tables_by_function.get(start, [])
        if any(map(self._is_method, tables)):
            return None
        return "pointer" if tables or start not in self._exported else None

    def _is_kernel_or_wrapper(self, start: int) -> bool:
        """A wrapper calls little but kernels, whereas ordinary code that has strayed into one calls much else."""
        distances = self._dispatch.distances
        if not distances.get(start):
            return start in distances
        others = [callee for callee in self._library.calls.callees[start] if callee not in distances]
        return len(others) <= _MOST_OTHER_CALLEES

    def _is_method(self, place: int) -> bool:
        name = self._image.pointer_at(place - self._image.word_size)
        text = (
            _method_name.match(self._image.read(name, 310)) if name and not self._library.layout.holds(name) else None
        )
        return text is not None and not _kernel_name.search(text[0])

    @cached_property
    def _exported(self) -> set[int]:
        return {code_address(self._image, export.address) for export in self._image.exports().values()}

    @cached_property
    def _tables_by_function(self) -> dict[int, list[int]]:
        """The places in the data that point to each function."""
        places: dict[int, list[int]] = {}
        for place, _, _, target, addend, _ in self._image.relocations():
            if target:
                places.setdefault(code_address(self._image, target.address + addend), []).append(place)
        return places

    @cached_property
    def _resolvers_choices(self) -> set[int]:
        resolvers = self._library.calls.resolvers
        return {code_address(self._image, each) for start in resolvers for each in self._taken_in(start)}

    @cached_property
    def _chosen(self) -> set[int]:
        """The functions whose address, or whose table's, is taken where the CPU is checked or just behind a check."""
        choosers = set(self._checks.choosers())
        helpers = {
            callee
            for start in choosers
            for callee in self._library.calls.callees.get(start, set()) - self._checks.known_unguarded_callees(start)
        }
        for _ in range(_DEEPEST_HELPER):
            local = {start for start in helpers if isinstance(start, int)} - choosers
            choosers |= local
            callers = self._library.calls.callers
            called = {callee for start in local for callee in self._library.calls.callees.get(start, ())}
            helpers = {callee for callee in called if choosers.issuperset(callers[callee])}
        addresses = {address for start in choosers for address in self._taken_in(start)}
        seen = set(addresses)
        for _ in range(_DEEPEST_TABLE):
            addresses = {pointer for table in sorted(addresses) for pointer in self._pointers_in(table)} - seen
            seen |= addresses
        return {code_address(self._image, address) for address in seen}

    def _taken_in(self, start: int) -> set[int]:
        layout = self._library.layout
        return addresses_taken_in(layout, layout.rest_of_function(start))

    def _pointers_in(self, table: int) -> Iterator[int]:
        image, gap = self._image, 0
        # The loader must be able to write to a pointer, unless the program is never moved.
        segments = [each for each in image.segments if each.is_writable or image.is_fixed]
        is_in_data = any(0 <= table - each.address < each.size for each in segments)
        if not is_in_data or self._library.layout.holds(table) or image.is_slot(table):
            return
        for place in range(table, table + _LONGEST_TABLE_WORDS * image.word_size, image.word_size):
            if place in self._places_read or gap > _LONGEST_GAP_WORDS:
                return
            self._places_read.add(place)
            pointer = image.pointer_at(place)
            is_pointer = (
                any(0 <= pointer - each.address < each.size for each in image.segments) and pointer > _LARGEST_NUMBER
            )
            gap = 0 if is_pointer else gap + 1
            if is_pointer:
                yield pointer
