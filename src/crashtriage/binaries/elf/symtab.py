"""Function symbols, from .symtab, MiniDebugInfo and .dynsym."""

import lzma
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property, partial
from operator import itemgetter

from crashtriage import limits
from crashtriage.binaries.elf.dynamic import Dynamic
from crashtriage.binaries.elf.file import Elf, c_string, records
from crashtriage.binaries.image import Region, Symbol
from crashtriage.binaries.window import Data

_NO_TYPE, _VARIABLE, _FUNCTION, _IFUNC = 0, 1, 2, 10
_SPECIAL_SECTIONS = 0xFF00
# ARM's mapping symbols, `$a` and the like, each say what lies from there on.
_REGIONS: dict[str, Region] = {"a": "arm", "t": "thumb", "x": "arm64", "d": "data"}
# How many of the symbols below an address are tried, since a small one can lie inside a larger.
_NEAREST = 4
# Of a symbol's `info`. Its binding is in the bits above.
TYPE_BITS = 15


class SymbolTable:
    """`is_full` says that no symbols have been stripped from it."""

    def __init__(self, elf: Elf, entries: Data, strings: Data, *, is_full: bool) -> None:
        self._strings = strings
        self._entries = partial(symbol_records, entries[:], elf.word_size)
        self._is_full = is_full
        self._code_ranges = elf.code_ranges
        self.ifuncs: list[int] = []
        self._regions: list[tuple[int, str]] = []
        # The address, the size, where the name is, and whether it is Thumb. Plain tuples, as there can be a million.
        self._functions: list[tuple[int, int, int, bool]] = []
        code_sections = {index for index, section in enumerate(elf.sections) if section.is_code}
        thumb_bit = int(elf.arch == "arm")
        for name, address, size, info, section in self._entries():
            kind = info & TYPE_BITS
            if not 0 < section < _SPECIAL_SECTIONS or kind not in (_NO_TYPE, _FUNCTION, _IFUNC):
                continue
            if kind == _IFUNC:
                self.ifuncs.append(address)
            if kind != _NO_TYPE:
                self._functions.append((address & ~thumb_bit, size, name, bool(address & thumb_bit)))
            elif strings[name : name + 1] == b"$":
                self._regions.append((address, c_string(strings, name)[1:2]))
            elif name and is_full and section in code_sections:
                self._functions.append((address, size, name, False))
        # Among aliases the last in the table wins, as it does in llvm-symbolizer.
        self._functions.sort(key=itemgetter(0, 1))
        self._regions.sort()

    @cached_property
    def starts(self) -> list[int]:
        return [function[0] for function in self._functions]

    def at(self, address: int) -> Symbol | None:
        """The function that holds the address. One of no size counts only where no symbols have been stripped."""
        index = bisect_right(self.starts, address)
        nearest = self._functions[max(index - _NEAREST, 0) : index]
        for function in reversed(nearest):
            start, size, _, _ = function
            if address < start + size:
                return self._symbol(function)
        if not nearest:
            return None
        start, size, _, _ = nearest[-1]
        if size or not (self._is_full or start == address):
            return None
        is_in_one_section = any(start in code and address in code for code in self._code_ranges)
        return self._symbol(nearest[-1]) if is_in_one_section else None

    def names_from(self, start: int) -> list[str]:
        """Of the functions that begin there."""
        aliases = self._functions[bisect_left(self.starts, start) : bisect_right(self.starts, start)]
        return [self._symbol(function).name for function in aliases]

    def region_at(self, address: int) -> Region | None:
        index = bisect_right(self._regions, address, key=itemgetter(0))
        return _REGIONS.get(self._regions[index - 1][1]) if index else None

    def variables_named(self, names: tuple[str, ...]) -> list[int]:
        variables = ((name, at) for name, at, _, info, _ in self._entries() if info & TYPE_BITS == _VARIABLE and at)
        return [
            address
            for name, address in variables
            if name < len(self._strings) and c_string(self._strings, name) in names
        ]

    def variable_at(self, address: int) -> Symbol | None:
        for name, start, size, info, section in self._entries():
            if info & TYPE_BITS == _VARIABLE and section and start <= address < start + size:
                return Symbol(c_string(self._strings, name), start, size)
        return None

    def __iter__(self) -> Iterator[Symbol]:
        return map(self._symbol, self._functions)

    def _symbol(self, function: tuple[int, int, int, bool]) -> Symbol:
        address, size, name, is_thumb = function
        return Symbol(c_string(self._strings, name), address, size, is_thumb)


def full_table(elf: Elf) -> SymbolTable | None:
    if not elf.has(".symtab"):
        return None
    return SymbolTable(elf, elf.contents(".symtab"), elf.contents(".strtab"), is_full=True)


def mini_debug_table(elf: Elf) -> SymbolTable | None:
    """.gnu_debugdata is an xz-compressed ELF file with the symbols that .dynsym lacks."""
    if not elf.has(".gnu_debugdata"):
        return None
    try:
        unpacker = lzma.LZMADecompressor(memlimit=limits.UNPACKED_BYTES)
        inner = Elf(unpacker.decompress(elf.contents(".gnu_debugdata")[:], limits.RATIO_FREE_BYTES), elf.label)
    except lzma.LZMAError as error:
        raise ValueError(f".gnu_debugdata is damaged: {error}") from error
    return SymbolTable(elf, inner.contents(".symtab"), inner.contents(".strtab"), is_full=False)


def dynamic_table(elf: Elf) -> SymbolTable | None:
    if elf.has(".dynsym"):
        return SymbolTable(elf, elf.contents(".dynsym"), elf.contents(".dynstr"), is_full=False)
    dynamic = Dynamic(elf)
    entries = dynamic.symbol_table()
    return SymbolTable(elf, entries, dynamic.strings, is_full=False) if entries else None


def symbol_records(table: bytes | memoryview, word_size: int) -> Iterator[tuple[int, ...]]:
    """Of each symbol: where its name is, its address, its size, its binding and type, and its section."""
    if word_size == 8:
        for name, info, section, address, size in records("<IBxHQQ", table):
            yield name, address, size, info, section
    else:
        yield from records("<IIIBxH", table)
