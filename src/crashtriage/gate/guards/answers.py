"""Follows the CPU's answer through one function: to the branches that test it, and to where it is kept."""

from collections import defaultdict
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from typing import NamedTuple, Protocol

from crashtriage.binaries.image import Image
from crashtriage.gate.calls import Callee
from crashtriage.gate.functions import EXIT, Function
from crashtriage.gate.guards import places
from crashtriage.gate.guards.effects import CONDITION, Effect, effect_of
from crashtriage.gate.guards.places import ARRAY_BYTES, Places, Values
from crashtriage.gate.guards.regions import guarded_by, stops_program
from crashtriage.isa.assignments import Cell, Sum
from crashtriage.isa.conventions import CONVENTIONS
from crashtriage.isa.operands import Register, registers_in
from crashtriage.isa.operation import STRAIGHT, Operation

_MOST_PASSES = 4
# How far into an object its answer is looked for, where nothing gives its size.
OBJECT_BYTES = 32
# AT_PLATFORM, and AT_HWCAP to AT_HWCAP4.
_AUXV_OF_CPU = (15, 16, 26, 29, 30)


class Summary(NamedTuple):
    """What a call of a function does with the answer."""

    returns_it: bool = False
    # Where it stores it: the index of an argument, and each byte's distance from where that points.
    fills: frozenset[tuple[int, int]] = frozenset()
    # It is getauxval, whose argument says what is asked.
    takes_auxv_key: bool = False
    # On some CPUs it does not return, so all that follows its call is behind a check.
    refuses: bool = False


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
    # It gets an answer from the CPU, the kernel or a callee.
    asks: bool = False
    # It branches on the answer, or picks a value or an element by it.
    chooses: bool = False
    returns_it: bool = False
    refuses: bool = False
    fills: set[tuple[int, int]] = field(default_factory=set)
    # The bytes of globals that it stores an answer in, and the addresses by which it reaches them.
    flags: set[int] = field(default_factory=set)
    flag_bases: set[int] = field(default_factory=set)
    # By callee, the registers that hold an answer at the call.
    passes: dict[int, set[str]] = field(default_factory=dict)


def read_answers(image: Image, function: Function, knowledge: Knowledge, given: set[str] | None) -> Reading:
    """`given` are the registers that hold an answer as the function begins. None stands for all its arguments."""
    return _Follower(image, function, knowledge).follow(given)


class _Follower:
    """It goes block by block. A block is known by its first instruction, and runs up to a branch or a meeting."""

    def __init__(self, image: Image, function: Function, knowledge: Knowledge) -> None:
        self._image, self._function, self._graph, self._knowledge = image, function, function.graph, knowledge
        convention = CONVENTIONS.get(image.arch or "")
        self._arguments = convention.arguments if convention else ()
        self._stack_pointer = convention.stack_pointer if convention else "rsp"
        self._scratch = convention.scratch if convention else ("rax", "rcx", "rdx")
        self._places = Places(image, knowledge.flags)
        self._reading = Reading(fills=self._places.fills, flags=self._places.flags, flag_bases=self._places.flag_bases)
        self._effects: dict[int, Effect] = {}
        # As each block begins: the registers with an answer, and the values. Where paths meet, the answers of all
        # count, but the values of the first.
        self._states: dict[int, tuple[set[str], Values]] = {}
        # What was taken for no answer, with its blocks: the addresses loaded, and the sites that set a constant.
        self._found_empty: dict[int, set[int]] = defaultdict(set)
        self._constants_set: dict[int, int] = {}
        self._returned: set[int | None] = set()
        # The state at the instruction in hand.
        self._answers: set[str] = set()
        self._values: Values = {}
        self._block = self._site = function.start

    def follow(self, given: set[str] | None) -> Reading:
        """What is stored, or set under a check, changes the blocks that use it, so those are gone through again."""
        function, reading = self._function, self._reading
        if given is None:
            given = set(self._arguments)
            self._places.filled.update(range(places.FIRST_STACK_POINTER, places.FIRST_STACK_POINTER + ARRAY_BYTES))
        values: Values = {name: places.argument_pointer(index) for index, name in enumerate(self._arguments)}
        self._states[function.start] = set(given), values | {self._stack_pointer: places.FIRST_STACK_POINTER}
        blocks = {function.start} if function.successors else set()
        for _ in range(_MOST_PASSES):
            checks_before = len(reading.checks)
            self._spread_from(blocks)
            if len(reading.checks) != checks_before:
                reading.guarded = guarded_by(function, reading.checks)
            blocks = {self._constants_set.pop(site) for site in reading.guarded.intersection(self._constants_set)}
            blocks.update(*map(self._found_empty.pop, self._places.filled.intersection(self._found_empty)))
        # A singleton's accessor returns the address of an object that holds the answer.
        objects = (range(each, each + OBJECT_BYTES) for each in self._returned if each and not places.is_made_up(each))
        reading.returns_it |= any(map(self._places.holds_answer, objects))
        if reading.checks:
            reading.refuses = any(stops_program(function, check) for check in reading.checks & function.unconditional)
            reading.chooses = True
            reading.unguarded = function.successors.keys() - reading.guarded
        return reading

    def _spread_from(self, blocks: set[int]) -> None:
        start, successors, predecessors = self._function.start, self._function.successors, self._graph.predecessors
        heapify(pending := list(blocks))
        while pending:
            site = self._block = heappop(pending)
            blocks.discard(site)
            self._answers, self._values = set(self._states[site][0]), dict(self._states[site][1])
            self._step(site)
            while (
                len(following := successors[site]) == 1
                and len(predecessors[following[0]]) == 1
                and following[0] != start
            ):
                self._step(site := following[0])
            for each in following:
                if each == EXIT:
                    result = self._graph.operations[site].result_register
                    self._reading.returns_it |= self._holds_answer(result)
                    self._returned.add(self._values.get(result))
                elif each not in self._states or not self._answers <= self._states[each][0]:
                    answers, values = self._states.get(each, (set(), self._values))
                    self._states[each] = answers | self._answers, values
                    if each not in blocks:
                        blocks.add(each)
                        heappush(pending, each)

    def _step(self, site: int) -> None:
        self._site = site
        operation, flow, answers = self._graph.operations[site], self._graph.flows[site], self._answers
        if CONDITION in answers and site in self._graph.predicated:
            self._reading.checks.add(site)
        if flow is STRAIGHT or (flow.is_return and self._image.arch == "arm"):
            self._compute(self._effects.get(site) or self._effects.setdefault(site, effect_of(operation)))
            if self._image.arch == "x86":
                self._find_own_address(operation)
        elif flow.is_call:
            self._call(operation)
        elif flow.is_jump:
            if answers:
                tested = {register.full_name for register in registers_in(operation.operands)} - {"rip"}
                if not answers.isdisjoint(tested or ([CONDITION] if flow.falls_through else [])):
                    self._reading.checks.add(site)
            if not flow.falls_through and site in self._function.callees:
                self._call(operation)

    def _compute(self, effect: Effect) -> None:
        assignments, inputs, input_cell, sets_condition, selects, sets_bits, is_query = effect
        depends = is_query or not self._answers.isdisjoint(inputs) or (sets_bits and self._is_chosen_constant())
        if depends:
            self._reading.asks |= is_query
            self._reading.chooses |= selects and CONDITION in self._answers
        elif input_cell:
            depends = self._load(input_cell)[0]
        results = [self._evaluate(source, depends) if source else (depends, None) for _, source in assignments]
        for (target, _), (is_answer, value) in zip(assignments, results):  # noqa: B905 (`strict` would slow this)
            if isinstance(target, str):
                self._set(target, is_answer, value)
            else:
                self._store(target, is_answer, value)
        if sets_condition:
            (self._answers.add if depends else self._answers.discard)(CONDITION)

    def _evaluate(self, source: Sum | Cell, depends: bool) -> tuple[bool, int | None]:
        """Whether it is an answer, and its value."""
        if isinstance(source, Cell):
            return self._load(source)
        value, is_exact = self._places.address(source, self._values)
        if source.terms or source.loaded or source.product or source.is_address:
            return self._uses_answer(source) or bool(source.loaded and depends), value if is_exact else None
        return self._is_chosen_constant(), value

    def _is_chosen_constant(self) -> bool:
        """A constant that is set on only some CPUs tells which this one is."""
        if self._site not in self._reading.guarded:
            self._constants_set[self._site] = self._block
        return self._site in self._reading.guarded

    def _uses_answer(self, value: Sum) -> bool:
        return bool(self._answers) and any(name in self._answers for name, _ in value.terms)

    def _load(self, cell: Cell) -> tuple[bool, int | None]:
        if cell.address is None:
            return False, None
        address, is_exact = self._places.address(cell.address, self._values)
        if is_answer := self._uses_answer(cell.address):
            self._reading.chooses = True
        elif not (is_answer := self._places.holds_answer(_bytes_at(address, cell, is_exact))):
            self._found_empty[address].add(self._block)
        if is_exact and address in self._values:
            return is_answer, self._values[address]
        return is_answer, self._places.loaded(address, cell.size if is_exact else None, self._site)

    def _set(self, register: str, is_answer: bool, value: int | None) -> None:
        if register == self._stack_pointer:
            # An answer here would spread to every local variable.
            self._values[register] = self._values[register] - places.UNKNOWN_STACK_STEP if value is None else value
            return
        (self._answers.add if is_answer else self._answers.discard)(register)
        if value is None:
            self._values.pop(register, None)
        else:
            self._values[register] = value

    def _store(self, cell: Cell, is_answer: bool, value: int | None) -> None:
        if cell.address is None:
            return
        address, is_exact = self._places.address(cell.address, self._values)
        if is_exact and places.is_on_stack(address):
            self._values.pop(address, None)
            if value is not None:
                self._values[address] = value
        if is_answer or self._places.leads_to_answer(value):
            bases = [self._values.get(name, 0) for name, _ in cell.address.terms]
            self._places.fill(_bytes_at(address, cell, is_exact), bases)

    def _holds_answer(self, register: str) -> bool:
        return register in self._answers or self._places.leads_to_answer(self._values.get(register))

    def _argument(self, index: int) -> int | None:
        stack_pointer, word = self._values[self._stack_pointer], self._image.word_size
        if index == places.CALLERS_FRAME:
            return stack_pointer - word if self._image.arch in ("x86", "x86_64") else stack_pointer
        if self._arguments:
            return self._values.get(self._arguments[index]) if index < len(self._arguments) else None
        return self._values.get(stack_pointer + index * word)

    def _call(self, operation: Operation) -> None:
        callee, reading = self._function.callees.get(self._site), self._reading
        if self._image.arch == "x86" and self._is_asking_own_address(operation, callee):
            return
        summary = Summary() if callee is None else self._knowledge.summary_of(callee, self._function.start)
        is_answer = summary.returns_it
        if summary.takes_auxv_key:
            key = self._argument(0)
            is_answer = key is None or places.is_made_up(key) or key in _AUXV_OF_CPU
        reading.asks |= is_answer
        if summary.refuses:
            reading.checks.add(self._site)
        passed = {name for name in self._arguments if self._holds_answer(name)}
        if passed and isinstance(callee, int):
            reading.passes.setdefault(callee, set()).update(passed)
        for index, distance in summary.fills:
            if (pointer := self._argument(index)) is not None:
                self._places.fill(range(pointer + distance, pointer + distance + 1), [pointer])
        for register in self._scratch:
            self._values.pop(register, None)
        self._answers &= operation.callee_saved
        # A method of an object that holds the answer gives a part of it.
        is_answer = is_answer or bool(self._arguments and self._arguments[0] in passed)
        self._set(operation.result_register, is_answer, places.result_pointer(self._site))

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


def _bytes_at(address: int, cell: Cell, is_exact: bool) -> range:
    return range(address, address + ((cell.size or 1) if is_exact else ARRAY_BYTES))
