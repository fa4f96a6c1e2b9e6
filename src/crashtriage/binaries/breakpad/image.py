"""A .sym file as an Image. Its addresses count from where the module is loaded."""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import takewhile
from typing import TypeVar

from crashtriage.binaries.breakpad import stack_records
from crashtriage.binaries.breakpad.records import Index
from crashtriage.binaries.build_ids import from_breakpad_id
from crashtriage.binaries.frame_rules import FrameRule
from crashtriage.binaries.image import Image, Segment, Symbol
from crashtriage.binaries.window import Data
from crashtriage.errors import reason
from crashtriage.model import Location, Notice, SymbolState
from crashtriage.model.registers import REGISTER_FILES

T = TypeVar("T")

_HEAD_BYTES = 4096
_MODULE = r"MODULE (?P<system>\S+) (?P<arch>\S+) (?P<id>[0-9A-Fa-f]{32,40}) (?P<name>[^\r\n]+)\r?(?:\n|$)"
_CODE_ID = r"\nINFO CODE_ID (?P<id>[0-9A-Fa-f]{8,128})\s"
_WHOLE_MODULE = 1 << 40
# A public symbol has no size.
_LAST_FUNCTION_BYTES = 4096


class BreakpadImage(Image):
    """Raises ValueError unless the data begins with a MODULE record."""

    def __init__(self, data: Data, label: str) -> None:
        head = bytes(data[:_HEAD_BYTES]).decode("utf-8", "replace")
        if not (module := re.match(_MODULE, head)):
            raise ValueError("its MODULE line is damaged, or does not end in a line feed")
        build_id = module["id"].lower()
        if module["system"].lower() in ("linux", "android"):
            whole = re.search(_CODE_ID, head)
            build_id = whole["id"].lower() if whole else from_breakpad_id(build_id)
        arch = {"aarch64": "arm64", "amd64": "x86_64"}.get(module["arch"], module["arch"])
        super().__init__(label, arch, 8 if "64" in arch else 4, build_id)
        self.segments = [Segment(0, 0, _WHOLE_MODULE, is_executable=True)]
        self.lacks = frozenset({"code"})
        self._data = data
        self._name = module["name"].rstrip()
        self._located: dict[int, list[Location]] = {}

    def joined_with(self, other: Image) -> Image:
        return self if isinstance(other, BreakpadImage) else other.joined_with(self)

    def locate(self, address: int) -> tuple[list[Location], SymbolState]:
        if address not in self._located:
            self._located[address] = self._guarded(lambda: self._locations(address)) or []
        if not (found := self._located[address]):
            return [], "unreadable" if self.notices else "stripped"
        return found, "dwarf" if found[0].file else "symtab"

    def symbol_at(self, address: int) -> Symbol | None:
        return self._guarded(lambda: self._symbol_at(address))

    def symbols(self) -> list[Symbol]:
        return self._symbols

    def own_name(self) -> str | None:
        return self._name

    def code_ranges(self) -> list[range]:
        return self._code_ranges

    def frame_rule(self, address: int) -> FrameRule | None:
        file = REGISTER_FILES.get(self.arch or "")
        return self._guarded(lambda: stack_records.rule_at(self._index, address, file)) if file else None

    def _guarded(self, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except (ValueError, LookupError, StopIteration) as error:
            self.notices[:] = [Notice("unreadable-binary", f"{self.label}: a record cannot be read ({reason(error)})")]
            return None

    @cached_property
    def _index(self) -> Index:
        return Index(self._data)

    @cached_property
    def _symbols(self) -> list[Symbol]:
        def read() -> list[Symbol]:
            records = (record for kind in (b"FUNC", b"PUBLIC") for record in self._index.records[kind])
            return list(filter(None, (self._symbol_at(record.address) for record in records)))

        return self._guarded(read) or []

    @cached_property
    def _code_ranges(self) -> list[range]:
        """From the first function to the last."""

        def read() -> list[range]:
            kinds = [self._index.records[kind] for kind in (b"FUNC", b"PUBLIC", b"STACK CFI INIT")]
            firsts = [first.address for records in kinds if (first := next(iter(records), None))]
            ends = [
                last.address + (last.size or _LAST_FUNCTION_BYTES)
                for each in kinds
                if (last := next(each.below(_WHOLE_MODULE), None))
            ]
            return [range(min(firsts), max(ends))] if ends else []

        return self._guarded(read) or []

    def _symbol_at(self, address: int) -> Symbol | None:
        index = self._index
        if function := index.records[b"FUNC"].holding(address):
            _, _, name = index.line_at(function.rest).partition(" ")
            return None if name in ("", "<name omitted>") else Symbol(name, function.address, function.size)
        # A public symbol has no size. It ends where any other function is known to begin.
        public = next(index.records[b"PUBLIC"].below(address), None)
        others = (next(index.records[kind].below(address), None) for kind in (b"FUNC", b"STACK CFI INIT"))
        if not public or any(other and other.address > public.address for other in others):
            return None
        return Symbol(index.line_at(public.rest), public.address, 0)

    def _locations(self, address: int) -> list[Location]:
        index, symbol = self._index, self._symbol_at(address)
        if not symbol:
            return []
        function = index.records[b"FUNC"].holding(address)
        lines = index.lines_from(function.rest) if function else iter([""])
        next(lines)
        place: tuple[str | None, int | None] = (None, None)
        # By depth, each function that is inlined here, with the place of its call.
        calls: dict[int, Location] = {}
        for line in takewhile(lambda line: re.match(r"[0-9a-f]+ |INLINE ", line), lines):
            words = line.split()
            if words[0] == "INLINE":
                calls |= self._inlined(words[1:], address)
            elif 0 <= address - int(words[0], 16) < int(words[1], 16):
                place = index.listed(b"FILE", int(words[3])), int(words[2]) or None
                break
        found = []
        for _, call in sorted(calls.items(), reverse=True):
            found.append(Location(call.function, *place))
            place = call.file, call.line
        return [*found, Location(symbol.name, *place)]

    def _inlined(self, words: list[str], address: int) -> dict[int, Location]:
        depth, line, file, origin = map(int, words[:4])
        numbers = [int(word, 16) for word in words[4:]]
        if not any(0 <= address - start < size for start, size in zip(numbers[::2], numbers[1::2], strict=False)):
            return {}
        index = self._index
        return {depth: Location(index.listed(b"INLINE_ORIGIN", origin), index.listed(b"FILE", file), line or None)}
