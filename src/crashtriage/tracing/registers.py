"""Works out the values of the pointer and of its index from the registers at the fault."""

from crashtriage.integers import signed
from crashtriage.isa.flow.values import IMAGE, Part, Value
from crashtriage.isa.operands import registers_in
from crashtriage.model import Crash
from crashtriage.names import last_identifier
from crashtriage.tracing.origins import Routine, Traced


def add_values(crash: Crash, routine: Routine, traced: Traced) -> None:
    """For the frame that faulted. Whatever the report does not settle stays None."""
    pointer, modulus = traced.pointer, 1 << crash.pointer_bits
    address = _address(crash)
    known = _parts_in_registers(crash, routine, traced) if traced.rest.terms or address is None else {}
    value, rest = _total(traced.value, known), _total(traced.rest, known)
    if address is not None and rest is not None:
        value = address - rest
    pointer.value = _printed(crash, traced) if value is None else value % modulus
    subscript = traced.reading and traced.reading.subscript
    if subscript and pointer.index and pointer.value is not None and address is not None:
        ((_, stride),) = traced.rest.terms
        distance = signed(address - pointer.value - traced.rest.constant, crash.pointer_bits)
        pointer.index_value = distance // stride + subscript.value.constant if distance % stride == 0 else None


def _address(crash: Crash) -> int | None:
    if crash.access and crash.access.address is not None:
        return crash.access.address
    # x86 reports 0 for an address that is impossible, and only the signal's code tells that from null.
    is_stated = crash.signal.code or crash.facts.null_pointer or crash.facts.bad_address
    is_doubtful = crash.signal.code == "SI_KERNEL" or (crash.arch == "x86_64" and not is_stated)
    return None if is_doubtful and not crash.signal.fault_address else crash.signal.fault_address


def _parts_in_registers(crash: Crash, routine: Routine, traced: Traced) -> dict[Part, int]:
    operation, wanted = routine.operation, {part for part, _ in traced.value.terms | traced.rest.terms}
    known: dict[Part, int] = {} if crash.pc is None else {IMAGE: crash.pc - routine.site}
    own = [register.full_name for register in registers_in(operation.operands)]
    for name in dict.fromkeys([*own, *routine.tracer.convention.by_dwarf_number]):
        number = operation.register_value(name, crash.registers)
        held = routine.tracer.held(name, routine.site) if number is not None and wanted - known.keys() else Value()
        # That may be a negative int, which the sum does not tell from a large one.
        may_be_narrow = crash.pointer_bits == 64 and number is not None and number >> 31 == 1
        if number is not None and held.only_part and not may_be_narrow:
            known.setdefault(held.only_part, number - held.constant)
    return known


def _total(value: Value, known: dict[Part, int]) -> int | None:
    if any(part not in known for part, _ in value.terms):
        return None
    return value.constant + sum(known[part] * factor for part, factor in value.terms)


def _printed(crash: Crash, traced: Traced) -> int | None:
    """A debugger prints no registers unless it is asked to, but it does print arguments, and what it is asked for."""
    pointer, frame = traced.pointer, crash.faulting_frame
    if any(printed == pointer.expression for printed, _ in crash.facts.null_values):
        return 0
    if not frame or not frame.argument_facts or not pointer.place:
        return None
    if last_identifier(pointer.place.function or "") != last_identifier(frame.function or ""):
        return None
    near_null = {name: int(value, 16) for name, value in frame.argument_facts.near_null}
    return (dict(frame.argument_facts.pointers) | near_null).get(pointer.expression or "")
