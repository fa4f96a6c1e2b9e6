"""Memory as one function sees it, and which of its bytes hold the CPU's answer.

A pointer whose value is not known, such as an argument, gets a made-up one, so that all pointers are plain numbers.
"""

from crashtriage.binaries.image import Image
from crashtriage.isa.assignments import Sum

# By a register's name or a stack slot's address, its value as far as that is known.
Values = dict[str | int, int]

# Made-up pointers lie above every real address, each in the middle of a room of its own. The rooms are numbered.
_ROOM, _FIRST_MADE_UP = 1 << 32, 1 << 70
_STACK, _FIRST_ARGUMENT, _FIRST_SITE = 0, 1, 16
# Stands among the indexes of the arguments for the stack pointer as the function begins.
CALLERS_FRAME = -1
# How much of an array an access with an unknown index is taken to reach.
ARRAY_BYTES = 64
_PAGE = 4096


def _made_up(room: int) -> int:
    return _FIRST_MADE_UP + room * _ROOM + _ROOM // 2


def _room_of(pointer: int) -> int | None:
    """None for a real address."""
    return (pointer - _FIRST_MADE_UP) // _ROOM if pointer >= _FIRST_MADE_UP else None


def argument_pointer(index: int) -> int:
    return _made_up(_FIRST_ARGUMENT + index)


def result_pointer(site: int) -> int:
    """For what the instruction there loads, or the call there returns."""
    return _made_up(_FIRST_SITE + site)


def is_made_up(pointer: int) -> bool:
    return pointer >= _FIRST_MADE_UP


def is_on_stack(pointer: int) -> bool:
    return _FIRST_MADE_UP <= pointer < _FIRST_MADE_UP + _ROOM


FIRST_STACK_POINTER = _made_up(_STACK)
# After a change that is not followed, the stack pointer is taken to be this much lower.
UNKNOWN_STACK_STEP = _ROOM // 1024


class Places:
    """`known_flags` are the bytes of the globals that other functions fill. A byte, once filled, stays so."""

    def __init__(self, image: Image, known_flags: set[int]) -> None:
        self._image = image
        self._known_flags = known_flags
        self._variables = [
            range(each.address, each.address + each.memory_size) for each in image.segments if each.is_writable
        ]
        self._address_limit = 1 << 8 * image.word_size
        self.filled: set[int] = set()
        self._filled_rooms: set[int] = set()
        # By its room, where a made-up pointer was loaded from.
        self._loaded_from: dict[int, int] = {}
        # Of what is filled, what others can see: globals, with the addresses by which they were reached; and by the
        # index of an argument, the distances from where that points.
        self.flags: set[int] = set()
        self.flag_bases: set[int] = set()
        self.fills: set[tuple[int, int]] = set()

    def address(self, address: Sum, values: Values) -> tuple[int, bool]:
        """Its value, leaving out any index that is not known; and whether there is no such index."""
        total, pointer, is_exact = address.constant, 0, not (address.product or address.loaded)
        for name, factor in address.terms:
            value = values.get(name)
            if value is not None and value < _FIRST_MADE_UP:
                total += value * factor
            elif value is not None and factor == 1 and not pointer:
                pointer = value
            else:
                is_exact = False
        if not pointer:
            return total % self._address_limit, is_exact
        # What was taken for a pointer is only an index, if the rest is an address by itself.
        return (total, False) if total > _PAGE and self._is_variable(total) else (pointer + total, is_exact)

    def holds_answer(self, place: range) -> bool:
        return not self.filled.isdisjoint(place) or not self._known_flags.isdisjoint(place)

    def leads_to_answer(self, pointer: int | None) -> bool:
        if pointer is None or pointer < _FIRST_MADE_UP:
            return pointer in self._known_flags
        room = _room_of(pointer) or _STACK
        return room >= _FIRST_SITE and room in self._filled_rooms

    def loaded(self, address: int, size: int | None, site: int) -> int:
        """The value at an address outside the stack: a constant of the library, or else a made-up pointer."""
        if address < _FIRST_MADE_UP and size == self._image.word_size:
            pointer = self._image.pointer_at(address)
            if not self._is_variable(address) or self._is_variable(pointer) or self._image.is_slot(address):
                return pointer
        self._loaded_from[_FIRST_SITE + site] = address
        return result_pointer(site)

    def fill(self, place: range, bases: list[int]) -> None:
        """Notes that these bytes hold an answer. `bases` are the pointers by which they were reached."""
        room = _room_of(place.start)
        if room is None:
            if self._is_variable(place.start):
                self.filled.update(place)
                self.flags.update(place)
                self.flag_bases.update(base for base in [place.start, *bases] if self._is_variable(base))
            return
        self.filled.update(place)
        distances = [byte - _made_up(room) for byte in place]
        if room == _STACK:
            # Go's assembly returns its results there.
            self.fills.update((CALLERS_FRAME, distance) for distance in distances if distance > 0)
            return
        holder = self._loaded_from.get(room)
        if (index := room - _FIRST_ARGUMENT if room < _FIRST_SITE else self._argument_in(holder)) is not None:
            self.fills.update((index, distance) for distance in distances)
        elif room not in self._filled_rooms:
            self._filled_rooms.add(room)
            if holder is not None:
                self.fill(range(holder, holder + self._image.word_size), [])

    def _argument_in(self, slot: int | None) -> int | None:
        """On 32-bit x86 the arguments lie on the stack, above the return address."""
        if slot is None or self._image.arch != "x86":
            return None
        index = (slot - FIRST_STACK_POINTER) // self._image.word_size - 1
        return index if 0 <= index < _FIRST_SITE - _FIRST_ARGUMENT else None

    def _is_variable(self, address: int) -> bool:
        return any(address in variables for variables in self._variables)
