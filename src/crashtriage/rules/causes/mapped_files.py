"""SIGBUS on a mapping that has nothing behind it."""

from collections.abc import Iterator

from crashtriage.model import AccessKind, Confidence, Crash, Evidence, Frame
from crashtriage.names import words_in
from crashtriage.rules import phrases, questions
from crashtriage.rules.causes.backing import backing_of
from crashtriage.rules.finding import Finding
from crashtriage.rules.pointers import ARGUMENT_REGISTERS, COPY_STRIDE

_MAPPING_WORDS = {"mmap", "mapped", "mmapped", "shm", "shmem", "ashmem", "mdb", "wal", "memfd"}
_OPENINGS = {"read": "A read from", "write": "A write to", "execute": "Fetching code from", None: "An access to"}


def mapped_file(crash: Crash) -> Iterator[Finding]:
    code = questions.signal_code(crash)
    if crash.signal.name != "SIGBUS" or crash.facts.snapshot or code not in (None, "BUS_ADRERR", "BUS_OBJERR"):
        return
    copy = questions.frame_among(questions.frames_above_blame(crash)[:6], "copies", "fills")
    mapper = next(filter(_is_named_for_mapping, crash.frames[:8]), None)
    kind, evidence = _direction(crash, copy)
    evidence = evidence or [phrases.on_stack(frame) for frame in (copy, mapper) if frame]
    file, in_map = _file(crash, kind)
    # Elsewhere SIGBUS is also the signal of a protection fault.
    is_linux = not crash.facts.system
    confidence: Confidence = "likely" if is_linux and (code or file or copy) else "possible"
    if code and file:
        confidence = "confirmed"
    backing = backing_of(crash, file, kind)
    steps = [*backing.steps, "@stack", *([] if file else ["@map"])]
    hit = "may have hit" if confidence == "possible" else "hit"
    summary = (
        f"{_OPENINGS[kind]} {backing.name}{phrases.where(crash)} {hit} a page with nothing behind it: {backing.reason}."
    )
    is_usual_cause = is_linux and not questions.is_odd_address_on_arm(crash) and not _is_near_null(crash)
    is_aside = confidence == "possible" and not mapper and not is_usual_cause
    yield Finding("mmap-fault", confidence, summary, [*evidence, *in_map, *backing.evidence], steps, is_aside=is_aside)


def _is_near_null(crash: Crash) -> bool:
    address = questions.fault_address(crash)
    return address is not None and address < questions.NEVER_MAPPED


def _is_named_for_mapping(frame: Frame) -> bool:
    return bool(_MAPPING_WORDS.intersection(words_in(frame.function or frame.hinted_function or "")))


def _direction(crash: Crash, copy: Frame | None) -> tuple[AccessKind | None, list[Evidence]]:
    """Whether the access was a read or a write, and the evidence. None if both are possible."""
    fault, registers = questions.fault_address(crash), ARGUMENT_REGISTERS.get(crash.arch or "")
    if fault is not None and fault == crash.pc:
        return "execute", []
    if crash.access:
        return crash.access.kind, phrases.access_evidence(crash)
    if copy and questions.frame_among([copy], "fills"):
        return "write", []
    if not copy or not registers or fault is None or not crash.registers.keys() >= set(registers):
        return None, []
    destination, source, length = registers
    reach = range(-COPY_STRIDE, crash.registers[length] + COPY_STRIDE)
    holders = [name for name in (destination, source) if fault - crash.untagged(crash.registers[name]) in reach]
    if len(holders) != 1:
        return None, []
    (holder,) = holders
    role = "source" if holder == source else "destination"
    text = f"the fault address lies in {phrases.name_of(copy)}'s {role} ({holder} is {crash.registers[holder]:#x})"
    return "read" if holder == source else "write", [Evidence(text, copy.report_line)]


def _file(crash: Crash, kind: AccessKind | None) -> tuple[str | None, list[Evidence]]:
    """The path of the file that is mapped at the fault address, and the evidence."""
    address = questions.fault_address(crash)
    mapping = None if address is None else crash.mapping_at(address)
    if address is not None and mapping and mapping.name.startswith("/"):
        offset = address - mapping.start + (mapping.offset or 0)
        return mapping.name, [Evidence(f"the address is at offset {offset:#x} of {mapping.name}", mapping.report_line)]
    return crash.faulting_frame.path if kind == "execute" and crash.faulting_frame else None, []
