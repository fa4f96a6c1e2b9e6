"""The stage that finds a crash's bad pointer, and follows it up through the callers that passed it on."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from crashtriage.binaries.image import Image
from crashtriage.isa.assignments import Cell, Sum, just
from crashtriage.isa.calls import code_address
from crashtriage.isa.flow.stack import Slot
from crashtriage.isa.flow.values import Incoming
from crashtriage.model import Crash, Pointer
from crashtriage.tracing import library_calls
from crashtriage.tracing.origins import Routine, Traced
from crashtriage.tracing.registers import add_values

_MOST_CALLERS = 3
_DEEPEST_LIBRARY_FRAME = 16


class _Link(NamedTuple):
    """The pointer in one frame."""

    frame: int
    routine: Routine
    traced: Traced


def find_pointer(crash: Crash, images: dict[int, Image]) -> None:
    """Sets `crash.pointer`. `images` has the image of each frame that is in one, by the frame's id."""
    top = crash.faulting_frame
    if top and crash.blame is not None:
        start = next(index for index, frame in enumerate(crash.frames) if frame is top)
        crash.pointer = _Stack(crash, images, start, max(crash.blame, start)).pointer()


class _Stack:
    """Frames are known by their indexes. A debugger prints inlined functions as frames, which are passed over."""

    def __init__(self, crash: Crash, images: dict[int, Image], top: int, blame: int) -> None:
        self._crash = crash
        self._images = images
        self._top = top
        self._blamed = max(index for index in range(top, blame + 1) if index == top or self._is_physical(index))
        self._routines: dict[int, Routine | None] = {}

    def pointer(self) -> Pointer | None:
        """As the blamed frame knows it. What a library's own frames call it would not help."""
        if self._blamed - self._top > _DEEPEST_LIBRARY_FRAME:
            return None
        for first in self._first_links():
            links = self._with_callers(first)
            own = next((link for link in links if link.frame == self._blamed), None)
            if own:
                pointer = own.traced.pointer
                if own is not first:
                    pointer.given = library_calls.given_to(own.routine, first.traced.pointer)
                return pointer
        return None

    def _first_links(self) -> Iterator[_Link]:
        """The places where the bad pointer shows, the surest first."""
        crash = self._crash
        callers = [index for index in range(self._top + 1, self._blamed + 1) if self._is_physical(index)]
        tries: list[tuple[int, Callable[[Routine], Traced | None]]] = [
            *((index, partial(library_calls.bad_argument, crash)) for index in reversed(callers)),
            (self._top, self._faulting_access),
        ]
        if _is_at_bad_address(crash) and (caller := self._caller_of(self._top)) is not None:
            self._blamed = max(self._blamed, caller)
            tries = [(caller, self._bad_call)]
        elif callers:
            tries.append((self._blamed, partial(library_calls.object_of_call, crash)))
        for index, find in tries:
            if (routine := self._routine(index)) and (traced := routine.graph.image.attempt(partial(find, routine))):
                traced.pointer.frame = index
                yield _Link(index, routine, traced)

    def _faulting_access(self, routine: Routine) -> Traced | None:
        access, instruction = self._crash.access, self._crash.instruction
        if not access or not access.base or not instruction or instruction.origin != "binary":
            return None
        address = routine.address_through(access.base, access.offset) if instruction.address == routine.site else None
        traced = address and routine.trace(address)
        # A variable's own address is not bad, unless an index has led out of it.
        if not traced or (traced.is_in_variable and not traced.rest.terms):
            return None
        add_values(self._crash, routine, traced)
        return traced

    def _bad_call(self, routine: Routine) -> Traced | None:
        """The caller's call must be the one that went astray, and not a tail call in what it called."""
        called, crash = routine.called, self._crash
        destination = None if not called or called.name or called.address else routine.operation.destination()
        if not destination:
            return None
        pc = crash.pc if crash.pc is not None else crash.frames[self._top].pc
        register = destination.register if isinstance(destination, Sum) else None
        held = routine.operation.register_value(register, crash.registers) if register else None
        if held is not None and pc is not None and code_address(routine.graph.image, held) != pc:
            return None
        if traced := routine.trace_call(destination):
            traced.pointer.value = pc if traced.pointer.role == "function" else None
        return traced

    def _with_callers(self, first: _Link) -> list[_Link]:
        links = [first]
        while sum(link.frame > self._blamed for link in links) < _MOST_CALLERS:
            index = self._caller_of(links[-1].frame)
            is_argument = links[-1].traced.pointer.origin == "argument"
            if index is None or not is_argument or not (caller := self._routine(index)):
                break
            if not (traced := caller.graph.image.attempt(partial(_passed, caller, links[-1]))):
                break
            traced.pointer.frame = index
            links[-1].traced.pointer.passed = traced.pointer
            links.append(_Link(index, caller, traced))
        return links

    def _routine(self, index: int) -> Routine | None:
        if index not in self._routines:
            frame = self._crash.frames[index]
            image, address = self._images.get(id(frame)), frame.elf_address
            # Under frames that gdb printed with no pc, a return address has not been moved back into its call.
            above = self._crash.frames[self._top : index]
            if address and above and all(each.pc is None for each in above):
                address -= 1
            # Go passes its arguments in other registers.
            is_traceable = image and image.has_code and frame.language != "go"
            found = image.attempt(partial(Routine.at, image, address)) if image and address and is_traceable else None
            self._routines[index] = found
        return self._routines[index]

    def _caller_of(self, index: int) -> int | None:
        callers = (each for each in range(index + 1, len(self._crash.frames)) if self._is_physical(each))
        return next(callers, None)

    def _is_physical(self, index: int) -> bool:
        frame, above = self._crash.frames[index], self._crash.frames[index - 1]
        return frame.pc is not None and (frame.pc != above.pc or frame.function == above.function)


def _is_at_bad_address(crash: Crash) -> bool:
    """The pc itself is what cannot be reached."""
    top = crash.faulting_frame
    if not top or top.elf_address is not None or top.function:
        return False
    pc = crash.pc if crash.pc is not None else top.pc
    return pc == 0 or (pc is not None and crash.signal.fault_address in (pc, pc | 1))


def _passed(caller: Routine, callee: _Link) -> Traced | None:
    """What the caller has passed as the argument that the callee's pointer came from."""
    root, pointer = callee.traced.root, callee.traced.pointer
    if not caller.called or not isinstance(root, Incoming):
        return None
    expected = callee.routine.class_of_parameter(root)
    traced = caller.trace(_argument(caller, root), class_name=expected, is_argument=True)
    if not traced or not _is_call_of(caller, callee.routine, traced, expected):
        return None
    if pointer.value is not None and pointer.distance is not None and not traced.rest.terms:
        bits = 8 * caller.graph.image.word_size
        traced.pointer.value = (pointer.value - pointer.distance - traced.rest.constant) % (1 << bits)
    return traced


def _argument(caller: Routine, incoming: Incoming) -> Sum | Cell:
    convention, place = caller.tracer.convention, incoming.place
    if isinstance(place, Slot):
        return Cell(just(convention.stack_pointer, place.offset - convention.call_bytes), place.size)
    return just(place)


def _is_call_of(caller: Routine, callee: Routine, traced: Traced, expected: str | None) -> bool:
    """A tail call leaves no frame, so the frame below may have called another function, with other arguments."""
    called, image, entry = caller.graph.callees[caller.site], callee.graph.image, callee.graph.entry
    if called.address and caller.graph.image is image:
        return code_address(image, called.address) == entry
    if called.name:
        symbol = image.symbol_at(entry)
        return symbol is not None and symbol.name == called.name
    # Of an indirect call there is only the argument's type to go by.
    pointee = traced.reading and traced.reading.pointer.pointee
    return not called.address and expected is not None and pointee is not None and pointee.name == expected
