"""Maps libraries into a machine and links them, with a trap in the place of each instruction that must not run."""

from bisect import bisect_right
from itertools import compress

from crashtriage import limits
from crashtriage.binaries.image import Export, Relocation
from crashtriage.gate.emulation.machine import NULL_BYTES, PAGE, Machine, Stop
from crashtriage.gate.emulation.stubs import Stubs
from crashtriage.gate.library import Library
from crashtriage.gate.subject import Subject
from crashtriage.integers import align_down, align_up

_FIRST_BASE = {4: 0x2000_0000, 8: 1 << 40}
_THREAD_BYTES = 16 << 20
# The kernel emulates a read of an ID register, and so do we. Unicorn has no AVX, and would take some of it for SSE.
_NOT_FOR_UNICORN = ("id-register", "avx", "fma", "f16c", "xsave", "vaes", "vpclmul", "xop")
# int3; udf; Thumb's udf; and the three low bytes of A32's, which thus keeps its condition.
_X86_TRAP, _ARM64_TRAP, _THUMB_TRAP = b"\xcc", bytes(4), b"\x00\xde"
_A32_TRAP, _A32_TRAP_TOP = b"\xf0\x00\xf0", 0x07
# A library may ask for these, and does without them where they are missing.
_MISSING_IF_WEAK = ("__gmon_start__", "_ITM_", "_Jv_", "__cxa_finalize")
_PRESENT_IF_WEAK = ("pthread_", "__pthread_", "__cxa_", "getauxval", "getrandom", "gettid")


class Loader:
    """Nothing overrides a library's own definition, which is all but true of a package that is used as intended."""

    def __init__(self, machine: Machine, stubs: Stubs) -> None:
        self._machine = machine
        self._stubs = stubs
        self.bases: dict[Library, int] = {}
        self._extents: list[tuple[int, int, Library]] = []
        self._next_base = _FIRST_BASE[machine.word]
        self._thread_pointer = machine.allocate(2 * _THREAD_BYTES, PAGE) + _THREAD_BYTES
        self._thread_blocks: dict[Library, int] = {}
        # x86 keeps the blocks below the thread pointer, and ARM above it, after two words.
        self._thread_used = 0 if machine.arch.startswith("x86") else 2 * machine.word
        # The places that get the result of an ifunc's resolver, each with that resolver.
        self.unresolved: list[tuple[int, int]] = []
        machine.set_thread_pointer(self._thread_pointer)
        if machine.arch.startswith("x86"):
            machine.write_words(self._thread_pointer, self._thread_pointer, 0, self._thread_pointer)

    def load(self, subjects: list[Subject]) -> None:
        """A program must come first, since its thread-local variables have a fixed place."""
        for subject in subjects:
            self._place(subject.library)
        for subject in reversed(subjects):
            self._map(subject)

    def library_at(self, address: int) -> tuple[Library, int] | None:
        """With the address as that library has it."""
        index = bisect_right(self._extents, address, key=lambda extent: extent[0])
        if index and address < self._extents[index - 1][1]:
            library = self._extents[index - 1][2]
            return library, address - self.bases[library]
        return None

    def _place(self, library: Library) -> None:
        image = library.image
        low = image.first_address
        high = align_up(max(each.address + max(each.memory_size, each.size) for each in image.segments), PAGE)
        if not 0 < high - low <= 2 * limits.UNPACKED_BYTES or (image.is_fixed and low < NULL_BYTES):
            raise Stop
        base = self.bases[library] = 0 if image.is_fixed else self._next_base - align_down(low, 1 << 16)
        if not image.is_fixed:
            self._next_base = align_up(base + high, 1 << 20)
        self._machine.engine.mem_map(base + low, high - low)
        self._extents = sorted([*self._extents, (base + low, base + high, library)], key=lambda extent: extent[0])
        if data := image.thread_data():
            alignment = max(data.alignment, 1)
            if self._machine.arch.startswith("x86"):
                self._thread_used = align_up(self._thread_used + data.memory_size, alignment)
                self._thread_blocks[library] = self._thread_pointer - self._thread_used
            else:
                self._thread_blocks[library] = self._thread_pointer + align_up(self._thread_used, alignment)
                self._thread_used = align_up(self._thread_used, alignment) + data.memory_size

    def _map(self, subject: Subject) -> None:
        library, machine = subject.library, self._machine
        image, base = library.image, self.bases[library]
        relocations = [] if image.is_static_program() else list(image.relocations())
        for segment in image.segments:
            data = bytearray(image.read(segment.address, segment.size))
            if segment.is_executable:
                _set_traps(subject, data, segment.address)
            for relocation in relocations:
                if 0 <= (at := relocation.place - segment.address) < len(data):
                    written = machine.packed(self._words(library, relocation))
                    data[at : at + len(written)] = written
            machine.write(base + segment.address, bytes(data))
        for relocation in relocations:
            if relocation.kind == "copy" and (found := library.imported(relocation.name or "")):
                machine.write(
                    base + relocation.place, machine.read(self.bases[found[0]] + found[1].address, found[1].size)
                )
        if thread_data := image.thread_data():
            machine.write(self._thread_blocks[library], machine.read(base + thread_data.address, thread_data.size))

    def _words(self, library: Library, relocation: Relocation) -> list[int]:
        place, kind, name, target, addend, is_weak = relocation
        home = library
        if not target and name and not self._stubs.is_ours(name):
            home, target = library.imported(name) or (library, None)
        if kind == "address" and not target:
            is_missing = (
                is_weak and name and (name.startswith(_MISSING_IF_WEAK) or not name.startswith(_PRESENT_IF_WEAK))
            )
            return [0 if is_missing else self._stubs.address_of(name or "") + addend]
        if kind == "address" and target and target.is_resolver:
            self.unresolved.append((self.bases[library] + place, self.bases[home] + target.address))
            return [self._stubs.address_of("")]
        if kind == "address" and target:
            return [self.bases[home] + target.address + addend]
        return self._thread_words(kind, home, target, addend)

    def _thread_words(self, kind: str, home: Library, target: Export | None, addend: int) -> list[int]:
        """A module's number is the address of its block, which is all that our __tls_get_addr needs."""
        # A variable from outside the package gets room that no block reaches.
        block = self._thread_blocks.get(home) if target else None
        block = block or self._thread_pointer + _THREAD_BYTES // 2
        offset = (target.address if target else 0) + addend
        from_thread = block + offset - self._thread_pointer
        descriptor = [self._stubs.address_of(Stubs.TLS_DESCRIPTOR), from_thread]
        by_kind = {"tls-module": [block], "tls-offset": [offset], "tls-from-thread": [from_thread]}
        return descriptor if kind == "tls-descriptor" else by_kind.get(kind, [])


def _set_traps(subject: Subject, code: bytearray, start: int) -> None:
    library, scan = subject.library, subject.library.scan
    must_trap = {text: subject.lacking.lacks(text) or text.startswith(_NOT_FOR_UNICORN) for text in set(scan.needs)}
    addresses = compress(scan.addresses, map(must_trap.__getitem__, scan.needs))
    trap = _ARM64_TRAP if library.image.arch == "arm64" else _X86_TRAP
    for address in addresses:
        if not 0 <= (at := address - start) <= len(code) - 4:
            continue
        if library.image.arch == "arm":
            condition = min(code[at + 3] >> 4, 0xE) << 4
            is_thumb = library.layout.decoder_at(address).alignment == 2
            trap = _THUMB_TRAP if is_thumb else _A32_TRAP + bytes([condition | _A32_TRAP_TOP])
        code[at : at + len(trap)] = trap
