"""Tells code that is sure to run at load from code behind a check of the CPU, and from all the rest."""

import re
from collections import defaultdict
from functools import cached_property
from itertools import pairwise

from crashtriage.isa.audit.checks import checked_code
from crashtriage.isa.audit.functions import Function, read_function
from crashtriage.isa.audit.layout import Layout
from crashtriage.isa.audit.scan import Scan, decoder_at
from crashtriage.isa.calls import resolve
from crashtriage.isa.decoder import Flow
from crashtriage.model import Reach

_CPU_QUERIES = re.compile(
    r"(?:__)?getauxval|elf_aux_info|android_getCpuFeatures|cpuinfo_initialize|__cpu_indicator_init"
)
_CPU_VARIABLES = ("__cpu_model", "__cpu_features2", "__aarch64_cpu_features")
_DEEPEST_GUARD = 4


class Reachability:
    def __init__(self, layout: Layout, scan: Scan) -> None:
        self._layout = layout
        self._library = layout.library
        self._scan = scan
        self._functions: dict[int, Function] = {}
        self._checked: dict[int, set[int]] = {}
        self._guarded: dict[int, bool] = {}
        self._thumb_bit = int(self._library.arch == "arm")

    def of(self, address: int) -> Reach:
        if address in self._at_load:
            return "at-load"
        return "guarded" if self._is_outline_atomic(address) or self._is_guarded(address, 0) else "no-guard-seen"

    def _function(self, entry: int) -> Function:
        if entry not in self._functions:
            self._functions[entry] = read_function(self._layout, entry)
        return self._functions[entry]

    def _start(self, address: int) -> int:
        return self._layout.function_at(address)[0]

    @cached_property
    def _at_load(self) -> set[int]:
        library = self._library
        roots = library.guarded(library.image, "list of constructors", lambda: library.dynamic.constructors()) or []
        roots += [symbol.address for symbol in self._layout.symbols if symbol.name == "JNI_OnLoad"]
        entries = [root & ~self._thumb_bit for root in roots]
        seen, sure = set(entries), set()
        for entry in entries:
            function = self._function(entry)
            sure |= function.unconditional
            entries += [callee for callee in dict.fromkeys(function.sure_callees) if callee not in seen]
            seen.update(function.sure_callees)
        return sure

    def _is_outline_atomic(self, address: int) -> bool:
        """The helpers of -moutline-atomics load a flag into w16 or w17, and branch on it just before."""
        before = int.from_bytes(self._library.code(address - 4, 4), "little")
        return (
            self._library.arch == "arm64"
            and before & 0xFF00001E == 0x34000010
            and "lse" in self._scan.needs[address].extensions
        )

    def _is_guarded(self, address: int, depth: int) -> bool:
        """A check of the CPU stands before it in its function, or before every call of that function."""
        start = self._start(address)
        if start in self._ifunc_choices:
            return True
        if address in self._checked_code(start):
            return True
        if start not in self._guarded and depth < _DEEPEST_GUARD:
            self._guarded[start] = False
            sites = [site for site in self._sites_calling(start) if self._start(site) != start]
            self._guarded[start] = bool(sites) and all(self._is_guarded(site, depth + 1) for site in sites)
        return self._guarded.get(start, False)

    def _sites_calling(self, start: int) -> list[int]:
        stubs = [stub for stub, (_, callee) in self._stubs.items() if callee and callee & ~self._thumb_bit == start]
        return [site for target in (start, *stubs) for site in self._scan.callers.get(target, ())]

    @cached_property
    def _stubs(self) -> dict[int, tuple[str | None, int | None]]:
        """What each entry of the PLT that is called leads to."""
        plts = [(s.address, s.address + s.size) for s in self._library.image.sections if s.name.startswith(".plt")]
        targets = [target for target in self._scan.callers if any(start <= target < end for start, end in plts)]
        return {
            target: resolve(self._library, decoder_at(self._layout, target), Flow(target=target)) for target in targets
        }

    def _checked_code(self, start: int) -> set[int]:
        if start not in self._checked:
            queries = set(self._cpu_queries.get(start, ()))
            if self._cpu_variables:
                # __builtin_cpu_supports is only a load from the compiler's own variable.
                references = self._references(start).items()
                queries |= {site for site, at in references if any(0 <= at - low < 16 for low in self._cpu_variables)}
            decoder = decoder_at(self._layout, start)
            self._checked[start] = (
                checked_code(self._function(start), decoder, queries.__contains__) if queries else set()
            )
        return self._checked[start]

    @cached_property
    def _cpu_variables(self) -> list[int]:
        return [address for table in self._library.tables for address in table.variables_named(_CPU_VARIABLES)]

    @cached_property
    def _cpu_queries(self) -> dict[int, list[int]]:
        """By function, the places that ask the kernel or the CPU, or call a function that does."""
        named = {stub: name for stub, (name, _) in self._stubs.items()} | {
            s.address: s.name for s in self._layout.symbols
        }
        queries = [address for address, name in named.items() if name and _CPU_QUERIES.fullmatch(name)]
        sites = self._scan.cpu_queries + [site for query in queries for site in self._scan.callers.get(query, ())]
        sites += [site for asker in {self._start(site) for site in sites} for site in self._sites_calling(asker)]
        by_function = defaultdict(list)
        for site in sites:
            by_function[self._start(site)].append(site)
        return by_function

    @cached_property
    def _ifunc_choices(self) -> set[int]:
        library = self._library
        resolvers = library.guarded(library.image, "relocation table", lambda: library.dynamic.ifunc_resolvers()) or []
        resolvers += [address for table in library.tables for address in table.ifuncs]
        choices = (self._references(resolver & ~self._thumb_bit).values() for resolver in set(resolvers))
        return {choice & ~self._thumb_bit for some in choices for choice in some}

    def _references(self, entry: int) -> dict[int, int]:
        """By instruction, the address that it computes from the pc; or, for a slot of the GOT, what that holds."""
        found: dict[int, int] = {}
        pages: dict[str, int] = {}
        for (site, text), (after, _) in pairwise(sorted(self._function(entry).texts.items())):
            if page := re.match(r"(adrp?) (x\d+), #?(\w+)", text):
                pages[page[2]] = int(page[3], 0)
                found |= {site: pages[page[2]]} if page[1] == "adr" else {}
            elif (low := re.match(r"(?:add|ldr\w?) \w+, \[?(x\d+), #(\w+)", text)) and low[1] in pages:
                found[site] = pages[low[1]] + int(low[2], 0)
            elif relative := re.search(r"\[rip ([+-]) (\w+)\]", text):
                found[site] = after + int(relative[1] + relative[2], 0)
        library = self._library

        def through_slots() -> dict[int, int]:
            return {site: library.dynamic.slot_value(at) or at for site, at in found.items()}

        return (found and library.guarded(library.image, "relocation table", through_slots)) or found
