"""As much of the C and C++ libraries as start-up code needs to get on."""

import re
from collections.abc import Callable
from typing import NoReturn

from crashtriage.gate.emulation.kernel import Kernel
from crashtriage.gate.emulation.machine import MOST_BYTES_MOVED, PAGE, Machine, Stop
from crashtriage.gate.emulation.stubs import Stub, Stubs
from crashtriage.isa.calls import never_returns

# _SC_PAGESIZE and the numbers of processors, in glibc and in Android's C library.
_SYSCONF = {30: PAGE, 83: 1, 84: 1, 39: PAGE, 40: PAGE, 96: 1, 97: 1}
_FAILING = (
    "open open64 openat __open_2 read stat stat64 __xstat __xstat64 access readlink prctl sched_getaffinity uname"
)


def _stop() -> NoReturn:
    raise Stop


class CLibrary:
    """There are no files, no environment and no other threads."""

    def __init__(self, machine: Machine, kernel: Kernel, stubs: Stubs) -> None:
        self._machine, self._kernel, self._stubs = machine, kernel, stubs
        self._thread_values: list[int] = [0]
        self.has_set_jump = False
        stubs.add(self._allocation() | self._strings() | self._runtime())
        stubs.add_family(self._by_pattern)

    def _taking(self, count: int, function: Callable[..., int | None]) -> Stub:
        return lambda: function(*map(self._machine.argument, range(count)))

    def _by_pattern(self, name: str) -> Stub | None:
        if re.fullmatch(r"_Zn[wa][mj]\w*", name):  # operator new
            return self._taking(1, lambda size: self._machine.allocate(size, 64))
        return _stop if never_returns(name) else None

    def _allocation(self) -> dict[str, Stub]:
        machine, taking = self._machine, self._taking

        def reallocate(old: int, size: int) -> int:
            new = machine.allocate(size)
            return self._copy(new, old, min(size, machine.sizes.get(old, 0))) if new else 0

        def make_old_string(string: int, characters: int) -> int:
            """Before C++11, the characters followed a length, a capacity and a count of references."""
            text = machine.string_at(characters)
            start = machine.new(len(text).to_bytes(machine.word, "little") * 2 + bytes(machine.word) + text)
            machine.write_words(string, start + 3 * machine.word)
            return string

        def allocate_into(place: int, alignment: int, size: int) -> int:
            machine.write_words(place, machine.allocate(size, alignment))
            return 0

        return {
            "malloc __cxa_allocate_exception": taking(1, machine.allocate),
            "calloc": taking(2, lambda count, size: machine.allocate(count * size)),
            "realloc": taking(2, reallocate),
            "memalign aligned_alloc": taking(2, lambda alignment, size: machine.allocate(size, alignment)),
            "posix_memalign": taking(3, allocate_into),
            "free munmap mprotect madvise": lambda: 0,
            "mmap mmap64": taking(4, self._kernel.map_memory),
            "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_createERmm": taking(
                2, lambda string, capacity: machine.allocate(machine.word_at(capacity) + 1)
            ),
            "_ZNSs4_Rep9_S_createEmmRKSaIcE": taking(1, lambda capacity: machine.allocate(capacity + 32)),
            "_ZNSsC1EPKcRKSaIcE _ZNSsC2EPKcRKSaIcE": taking(2, make_old_string),
            "_ZNSsC1ERKSs _ZNSsC2ERKSs _ZNSs6assignERKSs": taking(
                2, lambda string, other: make_old_string(string, machine.word_at(other))
            ),
        }

    def _strings(self) -> dict[str, Stub]:
        machine, taking, read, string_at = self._machine, self._taking, self._machine.read, self._machine.string_at

        def fill(target: int, byte: int, size: int) -> int:
            machine.write(target, bytes([byte & 0xFF]) * min(size, MOST_BYTES_MOVED))
            return target

        def copy_string(target: int, source: int, most: int | None = None) -> int:
            machine.write(target, (string_at(source) + b"\0")[:most])
            return target

        def found_at(start: int, index: int) -> int:
            return start + index if index >= 0 else 0

        def compare(one: bytes, other: bytes) -> int:
            return (one > other) - (one < other)

        return {
            "memcpy memmove __memcpy_chk __memmove_chk __aeabi_memcpy __aeabi_memmove": taking(3, self._copy),
            "__aeabi_memcpy4 __aeabi_memcpy8": taking(3, self._copy),
            "memset __memset_chk": taking(3, fill),
            "__aeabi_memclr __aeabi_memclr4 __aeabi_memclr8": taking(2, lambda target, size: fill(target, 0, size)),
            "memcmp bcmp": taking(3, lambda one, other, size: compare(read(one, size), read(other, size))),
            "memchr": taking(3, lambda start, byte, size: found_at(start, read(start, size).find(byte & 0xFF))),
            "strlen __strlen_chk": taking(1, lambda text: len(string_at(text))),
            "strcmp": taking(2, lambda one, other: compare(string_at(one), string_at(other))),
            "strncmp": taking(3, lambda one, other, most: compare(string_at(one)[:most], string_at(other)[:most])),
            "strchr": taking(2, lambda text, byte: found_at(text, (string_at(text) + b"\0").find(byte & 0xFF))),
            "strrchr": taking(2, lambda text, byte: found_at(text, (string_at(text) + b"\0").rfind(byte & 0xFF))),
            "strstr": taking(2, lambda text, part: found_at(text, string_at(text).find(string_at(part)))),
            "strcpy __strcpy_chk": taking(2, copy_string),
            "strncpy": taking(3, copy_string),
            "strdup __strdup": taking(1, lambda text: machine.new(string_at(text))),
        }

    def _runtime(self) -> dict[str, Stub]:
        machine, taking, kernel, values = self._machine, self._taking, self._kernel, self._thread_values
        error_number = machine.allocate(8)

        def mark(place: int) -> int:
            machine.write(place, b"\x01")
            return 0

        def once(control: int, function: int) -> int | None:
            if machine.read(control, 1) != b"\0":
                return 0
            mark(control)
            self._stubs.call_back(function, [])
            return None

        def create_key(place: int) -> int:
            machine.write(place, len(values).to_bytes(4, "little"))
            values.append(0)
            return 0

        def set_value(key: int, value: int) -> int:
            values[key % (1 << 32) % len(values)] = value
            return 0

        def set_jump() -> int:
            self.has_set_jump = True
            return 0

        def thread_variable() -> int:
            pair = machine.get("eax") if machine.arch == "x86" else machine.argument(0)
            return machine.word_at(pair) + machine.word_at(pair + machine.word)

        def thread_offset() -> int:
            return (
                machine.word_at(machine.get("rax" if machine.arch == "x86_64" else "x0") + 8)
                if machine.word == 8
                else 0
            )

        return {
            "getauxval __getauxval": taking(1, lambda key: kernel.auxiliary_vector.get(key, 0)),
            "sysconf": taking(1, lambda key: _SYSCONF.get(key % (1 << 32), 0)),
            "getpagesize": lambda: PAGE,
            "getpid gettid pthread_self get_nprocs": lambda: 1,
            "syscall": taking(7, kernel.system_call),
            "getrandom": taking(2, lambda target, size: size),
            "__errno_location __errno": lambda: error_number,
            "__tls_get_addr ___tls_get_addr": thread_variable,
            Stubs.TLS_DESCRIPTOR: thread_offset,
            "__cxa_guard_acquire": taking(1, lambda guard: int(machine.read(guard, 1) == b"\0")),
            "__cxa_guard_release": taking(1, mark),
            "pthread_once call_once": taking(2, once),
            "pthread_key_create __pthread_key_create": taking(1, create_key),
            "pthread_getspecific": taking(1, lambda key: values[key % (1 << 32) % len(values)]),
            "pthread_setspecific": taking(2, set_value),
            "sigaction signal bsd_signal __sysv_signal": taking(2, kernel.set_handler),
            "sigsetjmp __sigsetjmp setjmp _setjmp": set_jump,
            "__libc_start_main": taking(1, lambda main: self._stubs.call_back(main, kernel.main_arguments)),
            "__libc_init": taking(3, lambda _, __, main: self._stubs.call_back(main, kernel.main_arguments)),
            "getenv secure_getenv fopen fopen64 dlopen dlsym": lambda: 0,
            _FAILING: lambda: -1,
            "longjmp siglongjmp __longjmp_chk pthread_cond_wait pthread_join pthread_exit": _stop,
        }

    def _copy(self, target: int, source: int, size: int) -> int:
        self._machine.write(target, self._machine.read(source, size))
        return target
