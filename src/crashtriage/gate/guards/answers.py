"""Follows the CPU's answer through one function: to the branches that test it, and to where it is kept.

Addresses are followed as well, to tell one place in memory from another. A pointer whose value is not known, such as
an argument, gets a made-up one, so that all pointers are plain numbers.
"""

from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import NamedTuple, Protocol

from crashtriage.binaries.image import Image
from crashtriage.gate.calls import Callee
from crashtriage.gate.functions import EXIT, Function
from crashtriage.gate.guards.regions import guarded_by
from crashtriage.isa.assignments import Assignment, Cell, Sum, address_sum
from crashtriage.isa.conventions import CONVENTIONS
from crashtriage.isa.operands import Register, registers_in
from crashtriage.isa.operation import Operation

# Made-up pointers lie this far apart, each in the middle of its room, and above every real address.
_ROOM = 1 << 32
_FIRST_MADE_UP = 1 << 70
_STACK, _ARGUMENTS, _SITES = 0, 1, 16
_CONDITION = "flags"
# How much of an array a store with an unknown index is taken to reach.
_ARRAY_BYTES = 64
_PAGE = 4096
_MOST_PASSES = 4
_QUERIES = ("cpuid", "xgetbv")
# AT_PLATFORM, and AT_HWCAP to AT_HWCAP4.
_AUXV_OF_CPU = (15, 16, 26, 29, 30)
# Other instructions also read the register that they write.
_ONLY_WRITES = ("mov", "lea", "set", "pop", "cvt", "ld", "adr", "cset", "mrs")


class Summary(NamedTuple):
    """What a call of a function does with the answer."""

    returns_it: bool = False
    # Where it stores it: the index of an argument, and each byte's distance from where that points.
    fills: frozenset[tuple[int, int]] = frozenset()
    # It is getauxval, whose argument says what is asked.
    takes_auxv_key: bool = False


class Knowledge(Protocol):
    """What is known so far of the rest of the library."""

    # The bytes of the global variables that hold an answer.
    flags: set[int]

    def summary_of(self, callee: Callee, caller: int) -> Summary: ...


@dataclass(slots=True)
class Reading:
    """What a function does with the answer."""

    # The branches that test it, and the instructions that run on only some CPUs for that.
    checks: set[int] = field(default_factory=set)
    guarded: set[int] = field(default_factory=set)
    # The others that can be reached. None if it has no check.
    unguarded: set[int] | None = None
    # It asks the CPU or the kernel itself.
    asks: bool = False
    # It branches on the answer, or picks a value or an element by it.
    chooses: bool = False
    returns_it: bool = False
    fills: set[tuple[int, int]] = field(default_factory=set)
    # The bytes of globals that it stores an answer in, and the addresses by which it reaches them.
    flags: set[int] = field(default_factory=set)
    flag_bases: set[int] = field(default_factory=set)
    # By callee, the registers that hold an answer at the call.
    passes: dict[int, set[str]] = field(default_factory=dict)


def read_answers(image: Image, function: Function, knowledge: Knowledge, given: set[str] | None) -> Reading:
    """`given` are the registers that hold an answer as the function begins. None stands for all its arguments."""
    return _Follower(image, function, knowledge).follow(given)


def _made_up(number: int) -> int:
    return _FIRST_MADE_UP + number * _ROOM + _ROOM // 2


def _number_of(pointer: int) -> int | None:
    """None for a real address."""
    return (pointer - _FIRST_MADE_UP) // _ROOM if pointer >= _FIRST_MADE_UP else None


class _Follower:
    def __init__(self, image: Image, function: Function, knowledge: Knowledge) -> None:
        self._image, self._function, self._graph, self._knowledge = image, function, function.graph, knowledge
        convention = CONVENTIONS.get(image.arch or "")
        self._arguments = convention.arguments if convention else ()
        self._stack_pointer = convention.stack_pointer if convention else "rsp"
        self._reading = Reading()
        self._checks = self._reading.checks
        # The bytes, anywhere, that hold an answer at some time, and the made-up pointers that lead to any.
        self._filled: set[int] = set()
        self._filled_rooms: set[int] = set()
        # What this pass has taken for no answer: the places that it loaded from, and the sites that set a constant.
        self._found_empty: set[int] = set()
        self._constants_set: set[int] = set()
        # By its number, where a made-up pointer was loaded from.
        self._loaded_from: dict[int, int] = {}
        # The state at the instruction in hand: the registers with an answer, and the values of registers and slots.
        self._answers: set[str] = set()
        self._values: dict[str | int, int] = {}
        self._site = function.start

    def follow(self, given: set[str] | None) -> Reading:
        """What is stored, or set under a check, can be tested by code that was passed earlier. So it is repeated."""
        if given is None:
            given = set(self._arguments)
            self._filled.update(range(_made_up(_STACK), _made_up(_STACK) + _ARRAY_BYTES))
        for _ in range(_MOST_PASSES):
            checks_before = len(self._checks)
            self._found_empty.clear()
            self._constants_set.clear()
            self._one_pass(given)
            if len(self._checks) != checks_before:
                self._reading.guarded = guarded_by(self._function, self._checks)
            if self._filled.isdisjoint(self._found_empty) and self._reading.guarded.isdisjoint(self._constants_set):
                break
        if self._checks:
            self._reading.chooses = True
            self._reading.unguarded = self._function.successors.keys() - self._reading.guarded
        return self._reading

    def _one_pass(self, given: set[str]) -> None:
        start, successors = self._function.start, self._function.successors
        values: dict[str | int, int] = {name: _made_up(_ARGUMENTS + at) for at, name in enumerate(self._arguments)}
        values[self._stack_pointer] = _made_up(_STACK)
        # Where paths meet, the answers of all count, but the values of the first.
        states, pending = {start: (set(given), values)}, [start] if successors else []
        while pending:
            site = heappop(pending)
            self._answers, self._values = set(states[site][0]), dict(states[site][1])
            self._step(site)
            while len(following := successors[site]) == 1 and len(self._graph.predecessors[following[0]]) == 1:
                if (site := following[0]) == start:
                    break
                self._step(site)
            for each in following:
                if each == EXIT:
                    self._reading.returns_it |= self._holds_answer(self._graph.operations[site].result_register)
                elif each not in states or not self._answers <= states[each][0]:
                    answers, values = states.get(each, (set(), self._values))
                    states[each] = answers | self._answers, values
                    if each not in pending:
                        heappush(pending, each)

    def _step(self, site: int) -> None:
        self._site = site
        operation, flow = self._graph.operations[site], self._graph.flows[site]
        if site in self._graph.predicated and _CONDITION in self._answers:
            self._checks.add(site)
        if flow.is_jump:
            tested = {register.full_name for register in registers_in(operation.operands)} - {"rip"}
            if not self._answers.isdisjoint(tested or ([_CONDITION] if flow.falls_through else [])):
                self._checks.add(site)
            if not flow.falls_through and site in self._function.callees:
                self._call(operation)
        elif flow.is_call:
            self._call(operation)
        elif not flow.is_return or self._image.arch == "arm":
            self._compute(operation, self._graph.assignments(site))

    def _compute(self, operation: Operation, assignments: list[Assignment]) -> None:
        is_query = operation.mnemonic in _QUERIES or (
            operation.mnemonic == "mrs" and operation.system_register() == "id"
        )
        self._reading.asks |= is_query
        sets_condition = operation.sets_flags()
        is_vague = sets_condition or any(source is None for _, source in assignments)
        depends = is_query or (is_vague and self._uses_answer(operation))
        results = [(target, *self._evaluate(source, depends)) for target, source in assignments]
        # A store's address is read before the instruction changes its base.
        for target, is_answer, value in sorted(results, key=lambda result: isinstance(result[0], str)):
            if isinstance(target, str):
                self._set(target, is_answer, value)
            else:
                self._store(target, is_answer, value)
        if sets_condition:
            self._set(_CONDITION, depends, None)
        if self._image.arch == "x86":
            self._find_own_address(operation)

    def _uses_answer(self, operation: Operation) -> bool:
        """For an instruction whose computation is not followed: whether any input is an answer."""
        operands = operation.operands
        if operation.copies_flags() and _CONDITION in self._answers:
            self._reading.chooses |= not operation.mnemonic.startswith(("set", "cset"))
            return True
        if self._answers:
            is_cleared = len(operands) == 2 and operands[0] == operands[1] and operation.mnemonic.endswith("xor")
            has_three = self._image.arch in ("arm64", "arm") and len(operands) > 2
            is_overwritten = has_three or operation.mnemonic.startswith(_ONLY_WRITES)
            skips_first = is_overwritten and isinstance(operands[0], Register) and self._graph.assignments(self._site)
            inputs = () if is_cleared else operands[1:] if skips_first else operands
            if any(register.full_name in self._answers for register in registers_in(inputs)):
                return True
        if not (place := operation.memory_operand()) or operation.is_padding():
            return False
        address = operation.pc_relative_address()
        return self._load(Cell(address_sum(place) if address is None else Sum((), address), place.size))[0]

    def _evaluate(self, source: Sum | Cell | None, depends: bool) -> tuple[bool, int | None]:
        """Whether it is an answer, and its value."""
        if source is None:
            return depends, None
        if isinstance(source, Cell):
            return self._load(source)
        is_answer = any(name in self._answers for name, _ in source.terms) or bool(source.loaded and depends)
        # A constant that is set on only some CPUs tells which this one is.
        is_constant = not source.terms and not source.loaded and not source.product and not source.is_address
        if is_constant and not (is_answer := self._site in self._reading.guarded):
            self._constants_set.add(self._site)
        value, is_exact = self._address(source)
        return is_answer, value if is_exact else None

    def _address(self, address: Sum | None) -> tuple[int | None, bool]:
        """Its value, leaving out any index that is not known; and whether there is no such index."""
        if address is None:
            return None, False
        total, is_exact, has_pointer = address.constant, not (address.product or address.loaded), False
        for name, factor in address.terms:
            value = self._values.get(name)
            if value is None or (value >= _FIRST_MADE_UP and (has_pointer or factor != 1)):
                is_exact = False
            else:
                total += value * factor
                has_pointer |= value >= _FIRST_MADE_UP
        if has_pointer and (len(address.terms) > 1 or address.constant > _PAGE) and self._is_indexed_global(address):
            return self._address(address._replace(terms=self._known_terms(address)))[0], False
        return (total if total >= _FIRST_MADE_UP else total % (1 << 8 * self._image.word_size)), is_exact

    def _known_terms(self, address: Sum) -> tuple[tuple[str, int], ...]:
        return tuple(term for term in address.terms if self._values.get(term[0], _FIRST_MADE_UP) < _FIRST_MADE_UP)

    def _is_indexed_global(self, address: Sum) -> bool:
        """What was taken for a pointer is only an index, since the rest is an address by itself."""
        rest = address.constant + sum(self._values[name] * factor for name, factor in self._known_terms(address))
        return self._is_variable(rest) and rest > _PAGE

    def _is_variable(self, address: int) -> bool:
        return any(each.is_writable and 0 <= address - each.address < each.memory_size for each in self._image.segments)

    def _load(self, cell: Cell) -> tuple[bool, int | None]:
        address, is_exact = self._address(cell.address)
        is_answer = bool(cell.address) and any(name in self._answers for name, _ in cell.address.terms)  # type: ignore[union-attr]
        self._reading.chooses |= is_answer
        if address is None:
            return is_answer, None
        place = range(address, address + (cell.size or 1) if is_exact else address + _ARRAY_BYTES)
        is_answer = is_answer or not (self._filled.isdisjoint(place) and self._knowledge.flags.isdisjoint(place))
        if not is_answer:
            self._found_empty.add(address)
        if is_exact and address in self._values:
            return is_answer, self._values[address]
        if is_exact and address < _FIRST_MADE_UP and cell.size == self._image.word_size:
            pointer = self._image.pointer_at(address)
            if not self._is_variable(address) or self._is_variable(pointer) or self._image.is_slot(address):
                return is_answer, pointer
        self._loaded_from[_SITES + self._site] = address
        return is_answer, _made_up(_SITES + self._site)

    def _set(self, register: str, is_answer: bool, value: int | None) -> None:
        if register == self._stack_pointer:
            # An answer here would spread to every local variable.
            self._values[register] = value if value is not None else self._values[register] - _ROOM // 1024
            return
        if is_answer:
            self._answers.add(register)
        else:
            self._answers.discard(register)
        if value is None:
            self._values.pop(register, None)
        else:
            self._values[register] = value

    def _store(self, cell: Cell, is_answer: bool, value: int | None) -> None:
        address, is_exact = self._address(cell.address)
        if address is None or cell.address is None:
            return
        if is_exact and _number_of(address) == _STACK:
            self._values.pop(address, None)
            if value is not None:
                self._values[address] = value
        if is_answer or self._leads_to_answer(value):
            bases = [self._values.get(name, 0) for name, _ in cell.address.terms]
            self._fill(range(address, address + ((cell.size or 1) if is_exact else _ARRAY_BYTES)), bases)

    def _fill(self, place: range, bases: list[int]) -> None:
        """Notes that these bytes hold an answer. `bases` are the pointers by which they were reached."""
        number, reading = _number_of(place.start), self._reading
        if number is None:
            if self._is_variable(place.start):
                self._filled.update(place)
                reading.flags.update(place)
                reading.flag_bases.update(base for base in [place.start, *bases] if self._is_variable(base))
            return
        self._filled.update(place)
        if number == _STACK:
            return
        is_new = number not in self._filled_rooms
        self._filled_rooms.add(number)
        if number < _SITES:
            reading.fills.update((number - _ARGUMENTS, byte - _made_up(number)) for byte in place)
        elif is_new and (holder := self._loaded_from.get(number)) is not None:
            # With no arguments in registers, a pointer that was loaded from the caller's stack is one.
            index = (holder - _made_up(_STACK)) // self._image.word_size - 1
            if not self._arguments and 0 <= index < _SITES - _ARGUMENTS:
                reading.fills.update((index, byte - _made_up(number)) for byte in place)
            self._fill(range(holder, holder + self._image.word_size), [])

    def _leads_to_answer(self, pointer: int | None) -> bool:
        if pointer is None:
            return False
        number = _number_of(pointer)
        return pointer in self._knowledge.flags if number is None else number >= _SITES and number in self._filled_rooms

    def _holds_answer(self, register: str) -> bool:
        return register in self._answers or self._leads_to_answer(self._values.get(register))

    def _argument(self, index: int) -> int | None:
        if self._arguments:
            return self._values.get(self._arguments[index]) if index < len(self._arguments) else None
        return self._values.get(self._values[self._stack_pointer] + index * self._image.word_size)

    def _call(self, operation: Operation) -> None:
        callee, reading = self._function.callees.get(self._site), self._reading
        if self._image.arch == "x86" and self._is_asking_own_address(operation, callee):
            return
        summary = Summary() if callee is None else self._knowledge.summary_of(callee, self._function.start)
        is_answer = summary.returns_it
        if summary.takes_auxv_key:
            key = self._argument(0)
            is_answer = key is None or key >= _FIRST_MADE_UP or key in _AUXV_OF_CPU
        reading.asks |= is_answer
        passed = {name for name in self._arguments if self._holds_answer(name)}
        if passed and isinstance(callee, int):
            reading.passes.setdefault(callee, set()).update(passed)
        for index, distance in summary.fills:
            if (pointer := self._argument(index)) is not None:
                self._fill(range(pointer + distance, pointer + distance + 1), [pointer])
        saved = {*operation.callee_saved, self._stack_pointer}
        self._answers &= saved
        self._values = {name: value for name, value in self._values.items() if name in saved or isinstance(name, int)}
        # A method of an object that holds the answer gives a part of it.
        is_answer = is_answer or bool(self._arguments and self._arguments[0] in passed)
        self._set(operation.result_register, is_answer, _made_up(_SITES + self._site))

    def _is_asking_own_address(self, call: Operation, callee: Callee | None) -> bool:
        """32-bit code calls its next instruction, or a function of two instructions, to learn where it is."""
        if call.flow().target == call.address + call.size:
            self._values[self._stack_pointer] -= self._image.word_size
            return True
        return isinstance(callee, int) and self._image.read(callee + 2, 2) == b"\x24\xc3"

    def _find_own_address(self, operation: Operation) -> None:
        """It then adds the distance to the GOT, from which it counts all its addresses."""
        table, distance = self._image.slot_table_address(), operation.last_immediate()
        if operation.mnemonic != "add" or not distance or not isinstance(target := operation.operands[0], Register):
            return
        if (operation.address + distance - table) % (1 << 32) in (0, 1):
            self._set(target.full_name, False, table)
