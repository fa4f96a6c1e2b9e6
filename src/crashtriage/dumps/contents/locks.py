"""Which thread each waiting thread waits for, from its call to futex and from glibc's record of the lock's owner.

Bionic and musl record no owner for an ordinary mutex, so their waits are not found.
"""

from contextlib import suppress

from crashtriage.binaries.demangle import demangle
from crashtriage.dumps.address_space import AddressSpace
from crashtriage.dumps.unwinding.calls import is_at_system_call
from crashtriage.model.frames import Thread, Wait, WaitKind

# The futex's address, the operation, the value that it is expected to hold, and the timeout.
_ARGUMENTS = {
    "x86_64": ("rdi", "rsi", "rdx", "r10"), "x86": ("ebx", "ecx", "edx", "esi"),
    "arm64": ("x0", "x1", "x2", "x3"), "arm": ("r0", "r1", "r2", "r3"),
}  # fmt: skip
_WAIT, _LOCK_WITH_PRIORITY, _WAIT_BITSET = 0, 6, 9
_PRIVATE, _REAL_TIME = 128, 256
_CONTENDED, _HAS_WAITERS, _TID_BITS = 2, 1 << 31, (1 << 30) - 1
_OWNER_OFFSET = 8
_LARGEST_TID = 1 << 22
_LOCKING_FRAMES = 5
# The two words of a pthread_rwlock_t that threads wait on.
_READERS_WAIT_AT, _WRITERS_WAIT_AT = 8, 12


def waits_of(space: AddressSpace, threads: list[Thread]) -> tuple[Wait, ...]:
    """A wait with a timeout ends by itself, and is left out."""
    tids = {thread.tid for thread in threads}
    waits = []
    for thread in threads:
        with suppress(LookupError):
            if found := _awaited(space, thread, tids):
                kind, address, holder = found
                name = None if kind == "join" else _name_of(space, address)
                waits.append(Wait(thread.tid or 0, thread.frames, kind, address, name, holder, holder in tids))
    return tuple(waits)


def _awaited(space: AddressSpace, thread: Thread, tids: set[int | None]) -> tuple[WaitKind, int, int] | None:
    address, flagged, expected, timeout = (thread.registers[name] for name in _ARGUMENTS[space.arch])
    operation, memory = flagged & 0xFFFFFFFF & ~(_PRIVATE | _REAL_TIME), space.memory
    if timeout or operation not in (_WAIT, _LOCK_WITH_PRIORITY, _WAIT_BITSET):
        return None
    if is_at_system_call(space, thread.registers[space.registers.pc]) is False:
        return None
    address, expected = space.untagged(address), expected & 0xFFFFFFFF
    word = memory.integer_at(address, 4)
    callers = " ".join(space.symbol_at((frame.pc or 0) - 1) for frame in thread.frames[:_LOCKING_FRAMES])
    if "pthread_rwlock" in callers:
        return _writer_of(space, address, tids)
    # The kernel clears that word as the thread ends, and wakes only those whose wait is not private.
    if word == expected and word in tids and word != thread.tid and not flagged & _PRIVATE:
        return "join", address, word
    owner = memory.integer_at(address + _OWNER_OFFSET, 4)
    is_contended = operation == _WAIT and word == expected == _CONTENDED
    if not is_contended and word != _HAS_WAITERS | owner & _TID_BITS:
        return None
    # The lock of a FILE or of the allocator has other data in that place. A shared mutex can be another process's.
    is_abandoned = 0 < owner < _LARGEST_TID and flagged & _PRIVATE and "pthread_mutex_lock" in callers
    return ("mutex", address, owner) if owner in tids or is_abandoned else None


def _writer_of(space: AddressSpace, futex: int, tids: set[int | None]) -> tuple[WaitKind, int, int] | None:
    writer_offset = 24 if space.memory.word_size == 8 else 28
    for start in (futex - _READERS_WAIT_AT, futex - _WRITERS_WAIT_AT):
        if (writer := space.memory.integer_at(start + writer_offset, 4)) in tids:
            return "rwlock", start, writer
    return None


def _name_of(space: AddressSpace, address: int) -> str | None:
    """Of the global variable that is the lock, or holds it."""
    place = space.place_of(address)
    symbol = place.image.variable_at(place.address) if place and place.image else None
    if not place or not symbol:
        return None
    return demangle(symbol.name) + (f"+{place.address - symbol.address}" if place.address > symbol.address else "")
