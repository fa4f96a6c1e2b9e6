"""One build of a library. Its names come from the richest of its copies, and its code from one that has it."""

from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeVar

from crashtriage.errors import reason
from crashtriage.model import Location, Notice, SymbolState
from crashtriage.symbols import symtab, unwind
from crashtriage.symbols.demangle import demangle
from crashtriage.symbols.dwarf.lookup import Dwarf
from crashtriage.symbols.dynamic import Dynamic
from crashtriage.symbols.elf import DAMAGE, Elf
from crashtriage.symbols.symtab import Symbol, SymbolTable

T = TypeVar("T")


class Library:
    def __init__(self, copies: list[Elf]) -> None:
        self._copies = sorted(copies, key=lambda elf: (not elf.has(".debug_info"), not elf.has(".symtab")))
        self.richest = self._copies[0]
        self.image = next(
            (elf for elf in sorted(copies, key=lambda elf: bool(elf.damage)) if elf.has_code), self.richest
        )
        self.arch = self.image.arch
        self.build_id = self.image.build_id
        self.notices = [_damaged(elf, elf.damage) for elf in copies if elf.damage]
        self._dwarf = Dwarf(self.richest) if self.richest.has(".debug_info") else None
        self._located: dict[int, tuple[list[Location], SymbolState]] = {}

    def guarded(self, elf: Elf, part: str, read: Callable[[], T]) -> T | None:
        """What `read` gives; or, if that part of the file is damaged, None and a notice."""
        try:
            return read()
        except DAMAGE as error:
            if not any(notice.text.startswith(f"{elf.label}: its {part}") for notice in self.notices):
                self.notices.append(_damaged(elf, f"its {part} cannot be read ({reason(error)})"))
            return None

    @cached_property
    def tables(self) -> list[SymbolTable]:
        def tables_of(read: Callable[[Elf], SymbolTable | None]) -> list[SymbolTable]:
            found = (self.guarded(elf, "symbol table", partial(read, elf)) for elf in self._copies)
            return [table] if (table := next(filter(None, found), None)) else []

        return tables_of(symtab.full_table) or tables_of(symtab.mini_debug_table) + tables_of(symtab.dynamic_table)

    @cached_property
    def dynamic(self) -> Dynamic:
        return Dynamic(self.image)

    @cached_property
    def function_starts(self) -> list[int]:
        unwound = self.guarded(self.image, "unwind table", lambda: unwind.function_starts(self.image)) or []
        return sorted({*unwound, *(start for table in self.tables for start in table.starts)})

    def function_start(self, address: int) -> int | None:
        if symbol := self.symbol_at(address):
            return symbol.address
        index = bisect_right(self.function_starts, address)
        return self.function_starts[index - 1] if index else None

    def symbol_at(self, address: int) -> Symbol | None:
        found = (self.guarded(self.richest, "symbol table", partial(table.at, address)) for table in self.tables)
        return next(filter(None, found), None)

    def holds_code_at(self, address: int) -> bool:
        return any(0 <= address - start < size for start, size in self.image.code_ranges)

    def code(self, address: int, size: int) -> bytes:
        return self.image.read(address, size) if self.image.has_code else b""

    def locate(self, address: int) -> tuple[list[Location], SymbolState]:
        """What is at the address, innermost first; and where the names came from, or why there are none."""
        if address not in self._located:
            self._located[address] = self._locate(address)
        return self._located[address]

    def _locate(self, address: int) -> tuple[list[Location], SymbolState]:
        dwarf = self._dwarf
        found = (self.guarded(self.richest, "DWARF", lambda: dwarf.locations(address)) if dwarf else None) or []
        state: SymbolState = "dwarf" if dwarf and found and (found[-1].function or not dwarf.unsupported) else "symtab"
        if dwarf and dwarf.unsupported:
            text = f"{self.richest.label}: {dwarf.unsupported} cannot be read, so names come from the symbol table"
            if (notice := Notice("unsupported-dwarf", text)) not in self.notices:
                self.notices.append(notice)
        # The symbol has the full signature even where the DWARF is only line tables, which have bare names.
        if symbol := self.symbol_at(address):
            found[-1:] = [found[-1]._replace(function=symbol.name) if found else Location(symbol.name, None, None)]
        if not found or not found[-1].function:
            state = "unreadable" if any(notice.code == "unreadable-binary" for notice in self.notices) else "stripped"
        return [place._replace(function=place.function and demangle(place.function)) for place in found], state


def _damaged(elf: Elf, text: str) -> Notice:
    return Notice("unreadable-binary", f"{elf.label}: {text}")
