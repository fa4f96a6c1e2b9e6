"""An index of a .sym file. Such a file can have a gigabyte, so only the place of each record is kept."""

import re
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from crashtriage.binaries.window import Data

_CHUNK_BYTES = 4 << 20
_LINES_BYTES = 16 * 1024
_LONGEST_RECORD_BYTES = 16 << 20
_LONGEST_OPENING = 64
_opening = re.compile(
    rb"\n(?:(?P<kind>FUNC|PUBLIC|STACK CFI INIT|STACK WIN [04]) (?:m )?(?P<address>[0-9a-f]{1,16})"
    rb" (?P<size>[0-9a-f]{1,16}) |(?P<table>FILE|INLINE_ORIGIN) (?P<number>\d{1,9}) )"
)


class Record(NamedTuple):
    """`size` is the record's second number, and `rest` the position of what follows that."""

    address: int
    size: int
    rest: int


class Records:
    """Those of one kind. Arrays take a sixth of the room that tuples would."""

    def __init__(self) -> None:
        self._addresses, self._sizes, self._rests = array("Q"), array("Q"), array("Q")

    def add(self, address: int, size: int, rest: int) -> None:
        self._addresses.append(address)
        self._sizes.append(size)
        self._rests.append(rest)

    @cached_property
    def _order(self) -> "array[int]":
        return array("L", sorted(range(len(self._addresses)), key=self._addresses.__getitem__))

    def _record(self, index: int) -> Record:
        return Record(self._addresses[index], self._sizes[index], self._rests[index])

    def __iter__(self) -> Iterator[Record]:
        return map(self._record, self._order)

    def below(self, address: int) -> Iterator[Record]:
        """Those that start at the address or before it, nearest first."""
        count = bisect_right(self._order, address, key=self._addresses.__getitem__)
        return (self._record(self._order[place]) for place in reversed(range(count)))

    def holding(self, address: int) -> Record | None:
        nearest = next(self.below(address), None)
        return nearest if nearest and address < nearest.address + nearest.size else None


class Index:
    """`records` and `tables` are by their keywords."""

    def __init__(self, data: Data) -> None:
        self._data = data
        self.records: dict[bytes, Records] = defaultdict(Records)
        self._tables: dict[bytes, dict[int, int]] = defaultdict(dict)
        for start in range(0, len(data), _CHUNK_BYTES):
            for found in _opening.finditer(bytes(data[start : start + _CHUNK_BYTES + _LONGEST_OPENING])):
                kind, address, size, table, number = found.groups()
                if found.start() >= _CHUNK_BYTES:
                    break
                if kind:
                    self.records[kind].add(int(address, 16), int(size, 16), start + found.end())
                else:
                    self._tables[table][int(number)] = start + found.end()

    def listed(self, table: bytes, number: int) -> str | None:
        """The name of a FILE or an INLINE_ORIGIN."""
        position = self._tables[table].get(number)
        return None if position is None else self.line_at(position)

    def line_at(self, position: int) -> str:
        return next(self.lines_from(position), "")

    def lines_from(self, position: int) -> Iterator[str]:
        """A line is cut if it is longer than any name that is shown."""
        end = min(len(self._data), position + _LONGEST_RECORD_BYTES)
        while position < end:
            chunk = bytes(self._data[position : position + _LINES_BYTES])
            whole = chunk[: chunk.rfind(b"\n") + 1] or chunk
            position += len(whole)
            yield from map(str.rstrip, whole.decode("utf-8", "replace").removesuffix("\n").split("\n"))
