"""One build of an ELF file. Its names come from the richest of its copies, and its code from one that has it."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

from crashtriage.binaries.demangle import demangle
from crashtriage.binaries.dwarf.lookup import Dwarf
from crashtriage.binaries.elf import loading, symtab, unwind
from crashtriage.binaries.elf.dynamic import Dynamic
from crashtriage.binaries.elf.file import DAMAGE, Elf
from crashtriage.binaries.elf.symtab import SymbolTable
from crashtriage.binaries.image import Export, Image, Part, Region, Relocation, Segment, SlotTarget, Symbol
from crashtriage.errors import reason
from crashtriage.model import Location, Notice, SymbolState
from crashtriage.model.registers import REGISTER_FILES

if TYPE_CHECKING:
    from crashtriage.binaries.elf.frame_tables import FrameTables
    from crashtriage.binaries.frame_rules import FrameRule
    from crashtriage.binaries.source import Function

T = TypeVar("T")


class ElfImage(Image):
    """`symbol_file` is the same build in another format. Its addresses count from where this one is loaded."""

    def __init__(self, copies: list[Elf], symbol_file: Image | None = None) -> None:
        self._copies = sorted(copies, key=lambda elf: (not elf.has(".debug_info"), not elf.has(".symtab")))
        self._richest = self._copies[0]
        undamaged_first = sorted(copies, key=lambda elf: bool(elf.damage))
        self._loadable = loadable = next((elf for elf in undamaged_first if elf.has_code), self._richest)
        super().__init__(loadable.label, loadable.arch, loadable.word_size, loadable.build_id)
        self.names_label = self._richest.label
        self.notices = [_damaged(elf, elf.damage) for elf in copies if elf.damage]
        self.has_code, self.is_fixed, self.segments = loadable.has_code, loadable.is_fixed, loadable.segments
        self._dwarf = Dwarf(self._richest) if self._richest.has(".debug_info") else None
        self._located: dict[int, tuple[list[Location], SymbolState]] = {}
        self._symbol_file = symbol_file
        self.is_stripped = not (self._dwarf or symbol_file or any(elf.has(".symtab") for elf in copies))
        self._joined: dict[Image, Image] = {}
        held: dict[Part, object] = {"code": self.has_code, "names": self._dwarf or symbol_file}
        self.lacks = frozenset(part for part in held if not held[part])

    def joined_with(self, other: Image) -> Image:
        if other not in self._joined:
            if isinstance(other, ElfImage):
                copies = list(dict.fromkeys(self._copies + other._copies))
                self._joined[other] = ElfImage(copies, self._symbol_file or other._symbol_file)
            else:
                self._joined[other] = ElfImage(self._copies, self._symbol_file or other)
        return self._joined[other]

    def locate(self, address: int) -> tuple[list[Location], SymbolState]:
        if address not in self._located:
            self._located[address] = self._locate(address)
        return self._located[address]

    def symbol_at(self, address: int) -> Symbol | None:
        found = (self._guarded(self._richest, "symbol table", partial(table.at, address)) for table in self._tables)
        symbol = next(filter(None, found), None)
        if not symbol and self._symbol_file and (listed := self._symbol_file.symbol_at(address - self.first_address)):
            # A .sym file does not say which functions are Thumb code, and a wrong guess would spoil the decoding.
            return None if self.arch == "arm" else listed._replace(address=listed.address + self.first_address)
        return symbol

    def symbols(self) -> list[Symbol]:
        return self._symbols

    def names_at(self, address: int) -> list[str]:
        def read(symbol: Symbol) -> list[str]:
            return [name.partition("@")[0] for table in self._tables for name in table.names_from(symbol.address)]

        if not (symbol := self.symbol_at(address)):
            return []
        return self._guarded(self._richest, "symbol table", partial(read, symbol)) or [symbol.name]

    def variables_named(self, names: tuple[str, ...]) -> list[int]:
        def read() -> list[int]:
            return [address for table in self._tables for address in table.variables_named(names)]

        return self._guarded(self._richest, "symbol table", read) or []

    def exports_any(self, prefix: str) -> bool:
        strings = self._guarded(self._loadable, "dynamic section", lambda: self._dynamic.strings)
        return b"\0" + prefix.encode() in (strings or b"")

    def variable_at(self, address: int) -> Symbol | None:
        tables = self._tables
        found = (self._guarded(self._richest, "symbol table", partial(table.variable_at, address)) for table in tables)
        return next(filter(None, found), None)

    def source_function(self, address: int) -> "Function | None":
        return self.attempt(partial(self._dwarf.function_at, address)) if self._dwarf else None

    def attempt(self, read: Callable[[], T]) -> T | None:
        return self._guarded(self._richest, "DWARF", read)

    def own_name(self) -> str | None:
        return self._guarded(self._loadable, "dynamic section", lambda: self._dynamic.soname)

    def code_ranges(self) -> list[range]:
        return self._loadable.code_ranges

    def read(self, address: int, size: int) -> bytes:
        if not self.has_code:
            return b""
        return self._guarded(self._loadable, "code", lambda: self._loadable.read(address, size)) or b""

    def text_address(self) -> int | None:
        text = self._loadable.section(".text")
        return text.address if text else None

    def described_functions(self) -> list[range]:
        return self._guarded(self._loadable, "unwind table", lambda: unwind.described_ranges(self._loadable)) or []

    def unwind_starts(self) -> list[int]:
        return self._guarded(self._loadable, "unwind table", lambda: unwind.function_starts(self._loadable)) or []

    def unwind_range(self, address: int) -> range | None:
        return self._guarded(self._loadable, "unwind table", lambda: unwind.range_at(self._loadable, address))

    def frame_rule(self, address: int) -> "FrameRule | None":
        lookups = [(tables.elf, tables.exact_rule) for tables in self._frame_tables]
        lookups += [(tables.elf, tables.arm_rule) for tables in self._frame_tables]
        for elf, look_up in lookups:
            if rule := self._guarded(elf, "unwind table", partial(look_up, address)):
                return rule
        return self._symbol_file.frame_rule(address - self.first_address) if self._symbol_file else None

    @cached_property
    def _frame_tables(self) -> "list[FrameTables]":
        from crashtriage.binaries.elf.frame_tables import FrameTables

        registers, copies = REGISTER_FILES.get(self.arch or ""), dict.fromkeys([self._loadable, self._richest])
        return [FrameTables(elf, registers) for elf in copies] if registers else []

    @cached_property
    def function_starts(self) -> list[int]:
        # The tables know their addresses without reading any name.
        return sorted({*self.unwind_starts(), *(start for table in self._tables for start in table.starts)})

    def region_at(self, address: int) -> Region | None:
        for table in self._tables:
            if region := table.region_at(address):
                return region
        return None

    def dynamic_address(self) -> int | None:
        segment = self._loadable.program("PT_DYNAMIC")
        return segment.address if segment else None

    def constructors(self) -> list[int]:
        return self._guarded(self._loadable, "list of constructors", lambda: self._dynamic.constructors()) or []

    def entry_point(self) -> int | None:
        return self._guarded(self._loadable, "dynamic section", lambda: loading.entry(self._loadable, self._dynamic))

    def needed_libraries(self) -> list[str]:
        return self._guarded(self._loadable, "dynamic section", lambda: self._dynamic.needed()) or []

    def exports(self) -> dict[str, Export]:
        return self._exports

    @cached_property
    def _exports(self) -> dict[str, Export]:
        elf = self._loadable
        return self._guarded(elf, "symbol table", lambda: loading.exports(elf, self._dynamic)) or {}

    def imported_slots(self) -> dict[int, str]:
        elf = self._loadable
        return self._guarded(elf, "relocation table", lambda: loading.imported_slots(elf, self._dynamic)) or {}

    def relocations(self) -> Iterable[Relocation]:
        elf = self._loadable
        return self._guarded(elf, "relocation table", lambda: list(loading.relocations(elf, self._dynamic))) or []

    def thread_data(self) -> Segment | None:
        return self._loadable.program("PT_TLS")

    def resolvers(self) -> list[int]:
        relocated = self._guarded(self._loadable, "relocation table", lambda: self._dynamic.ifunc_resolvers()) or []
        return relocated + [address for table in self._tables for address in table.ifuncs]

    def stub_ranges(self) -> list[range]:
        return [section.addresses for section in self._loadable.sections if section.name.startswith(".plt")]

    def slot_table_address(self) -> int:
        return self._guarded(self._loadable, "relocation table", lambda: self._dynamic.tag("PLTGOT")) or 0

    def slot_target(self, slot: int) -> SlotTarget | None:
        return self._guarded(self._loadable, "relocation table", lambda: self._dynamic.slot_target(slot))

    def slot_value(self, slot: int) -> int | None:
        return self._guarded(self._loadable, "relocation table", lambda: self._dynamic.slot_value(slot))

    def is_slot(self, address: int) -> bool:
        tables = (self._loadable.section(name) for name in (".got", ".got.plt"))
        return any(table and address in table.addresses for table in tables)

    def places_holding(self, pointer: int) -> list[int]:
        places = self._guarded(self._loadable, "relocation table", lambda: self._dynamic.places_holding(pointer))
        return places or []

    def _guarded(self, elf: Elf, part: str, read: Callable[[], T]) -> T | None:
        """What `read` gives; or, if that part of the file is damaged, None and a notice."""
        try:
            return read()
        except DAMAGE as error:
            if not any(notice.text.startswith(f"{elf.label}: its {part}") for notice in self.notices):
                self.notices.append(_damaged(elf, f"its {part} cannot be read ({reason(error)})"))
            return None

    @cached_property
    def _dynamic(self) -> Dynamic:
        return Dynamic(self._loadable)

    @cached_property
    def _tables(self) -> list[SymbolTable]:
        """.symtab has every symbol. Without it, MiniDebugInfo and .dynsym each have some."""
        if full := self._first_table(symtab.full_table):
            return [full]
        partial_tables = (self._first_table(symtab.mini_debug_table), self._first_table(symtab.dynamic_table))
        return [table for table in partial_tables if table]

    def _first_table(self, read: Callable[[Elf], SymbolTable | None]) -> SymbolTable | None:
        found = (self._guarded(elf, "symbol table", partial(read, elf)) for elf in self._copies)
        return next(filter(None, found), None)

    @cached_property
    def _symbols(self) -> list[Symbol]:
        def read() -> list[Symbol]:
            return [symbol for table in self._tables for symbol in table]

        return self._guarded(self._richest, "symbol table", read) or []

    def _locate(self, address: int) -> tuple[list[Location], SymbolState]:
        found, state = self._locate_in_dwarf(address)
        if not found and self._symbol_file:
            listed = self._symbol_file.locate(address - self.first_address)
            self.notices += [notice for notice in self._symbol_file.notices if notice not in self.notices]
            if listed[0]:
                return listed
        # The symbol has the full signature even where the DWARF is only line tables, which have bare names.
        if symbol := self.symbol_at(address):
            outermost = found.pop() if found else Location(None, None, None)
            found.append(outermost._replace(function=symbol.name))
        if not found or not found[-1].function:
            state = "unreadable" if any(notice.code == "unreadable-binary" for notice in self.notices) else "stripped"
        return [place._replace(function=place.function and demangle(place.function)) for place in found], state

    def _locate_in_dwarf(self, address: int) -> tuple[list[Location], SymbolState]:
        dwarf = self._dwarf
        if not dwarf:
            return [], "symtab"
        found = self._guarded(self._richest, "DWARF", lambda: dwarf.locations(address)) or []
        if dwarf.missing:
            text = f"{self.names_label}: {dwarf.missing} was not found, so some names and inlines are missing"
            if (notice := Notice("unsupported-dwarf", text)) not in self.notices:
                self.notices.append(notice)
        is_from_dwarf = found and (found[-1].function or not dwarf.missing)
        return found, "dwarf" if is_from_dwarf else "symtab"


def _damaged(elf: Elf, text: str) -> Notice:
    return Notice("unreadable-binary", f"{elf.label}: {text}")
