"""Where a library's code is entered as it starts: by the loader, or by the program or the runtime that loads it."""

import re
from typing import NamedTuple

from crashtriage.gate.layout import Layout
from crashtriage.gate.taken_addresses import addresses_taken_in
from crashtriage.isa.calls import code_address
from crashtriage.isa.uses import references_in

_module_init = re.compile(r"JNI_OnLoad|PyInitU?_\w+|(?:napi|node)_register_module_v\d+")
# In words: where a PyModuleDef has its name and its slots.
_NAME, _SLOTS = 5, 9
_PY_MOD_CREATE, _PY_MOD_EXEC, _MOST_SLOTS = 1, 2, 8
# An older Node addon's constructor hands one of these a struct, whose words from the third on have its init.
_NODE_REGISTRARS = ("napi_module_register", "node_module_register")
_NODE_INITS = range(2, 6)
_LARGEST_VERSION = 1000
_LONGEST_REGISTRATION, _LONGEST_ENTRY_POINT, _LONGEST_RUST_MAIN = 64, 72, 80


class Entry(NamedTuple):
    start: int
    # "constructor", "main", or the name of the export.
    name: str
    # By which it is called. On 32-bit ARM, it also says whether the code is Thumb.
    pointer: int

    @property
    def is_of_module(self) -> bool:
        """A runtime such as Python or the JVM calls it."""
        return self.name not in ("constructor", "main")

    @property
    def is_at_load(self) -> bool:
        """Loading the library is enough to run it."""
        return self.name in ("constructor", "JNI_OnLoad")


def entries(layout: Layout) -> list[Entry]:
    """In the order in which they run."""
    image = layout.image
    exported = {name: export.address for name, export in image.exports().items()}
    named = [("constructor", pointer) for pointer in image.constructors()]
    named += [("the addon's init", pointer) for pointer in _registered_node_inits(layout)]
    for name in filter(_module_init.fullmatch, exported):
        named += [(name, pointer) for pointer in (exported[name], *_python_slots(layout, name, exported[name]))]
    named += [(name, pointer) for name, pointer in exported.items() if name.startswith("Java_")]
    if entry_point := image.entry_point():
        named += [("main", pointer) for pointer in _mains(layout, entry_point)]
    found = [Entry(code_address(image, pointer), name, pointer) for name, pointer in named]
    return [entry for entry in found if layout.holds(entry.start)]


def _addresses_in(layout: Layout, pointer: int) -> list[int]:
    start = code_address(layout.image, pointer)
    return sorted(addresses_taken_in(layout, layout.rest_of_function(start)))


def _code_pointers(layout: Layout, places: list[int]) -> list[int]:
    pointers = map(layout.image.pointer_at, places)
    return [pointer for pointer in pointers if layout.holds(pointer)]


def _python_slots(layout: Layout, name: str, init: int) -> list[int]:
    """Many modules' PyInit only returns a definition, whose functions then do the work."""
    image, word = layout.image, layout.image.word_size
    if not name.startswith("PyInit"):
        return []
    places = []
    for definition in _addresses_in(layout, init):
        module_name = image.read(image.pointer_at(definition + _NAME * word), 256).partition(b"\0")[0]
        if not module_name.endswith(name.partition("_")[2].encode()):
            continue
        slots = image.pointer_at(definition + _SLOTS * word)
        for slot in range(slots, slots + _MOST_SLOTS * 2 * word, 2 * word) if slots else ():
            if not (kind := int.from_bytes(image.read(slot, 4), "little")):
                break
            places += [slot + word] if kind in (_PY_MOD_CREATE, _PY_MOD_EXEC) else []
    return _code_pointers(layout, places)


def _registered_node_inits(layout: Layout) -> list[int]:
    image, word = layout.image, layout.image.word_size
    if not any(map(image.exports_any, _NODE_REGISTRARS)):
        return []
    short = [each for each in image.constructors() if len(layout.function_at(each)) <= _LONGEST_REGISTRATION]
    modules = [address for start in short for address in _addresses_in(layout, start)]
    # The struct begins with its version, which no table of pointers does.
    modules = [module for module in modules if 0 < int.from_bytes(image.read(module, 4), "little") < _LARGEST_VERSION]
    modules = [module for module in modules if image.slot_value(module) is None]
    return _code_pointers(layout, [module + index * word for module in modules for index in _NODE_INITS])


def _mains(layout: Layout, entry_point: int) -> list[int]:
    """The entry point hands `main` to the C library, and a Rust program's `main` hands the real one to its runtime."""
    image, start = layout.image, code_address(layout.image, entry_point)
    # With no unwind entry, its piece runs on into the functions behind it.
    starter = range(start, min(layout.function_at(start).stop, start + _LONGEST_ENTRY_POINT))
    handed = sorted(address for address in addresses_taken_in(layout, starter) if layout.holds(address))
    # On AArch64, glibc hands over a jump to `main` that lies within the entry point's own code.
    jumps = (
        each for address in handed if address in starter for each in references_in(image, range(address, address + 8))
    )
    mains = [address for address in handed if address not in starter] + [each.target for each in jumps if each.is_call]
    mains += [symbol.address + symbol.is_thumb for symbol in image.symbols() if symbol.name == "main"]
    for main in list(mains):
        if len(layout.function_at(main)) <= _LONGEST_RUST_MAIN:
            taken = [address for address in _addresses_in(layout, main) if layout.holds(address)]
            mains += taken if len(taken) == 1 else []
    return list(dict.fromkeys([entry_point, *mains]))
