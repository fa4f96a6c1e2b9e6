"""Words the bad pointer: its name, what the code did with it, and where its value came from."""

from collections.abc import Iterator

from crashtriage.model import Crash, Evidence, Frame, Pointer
from crashtriage.model.verdicts import Step
from crashtriage.rules import phrases, questions
from crashtriage.rules.advice import Advice
from crashtriage.rules.finding import Finding
from crashtriage.rules.insights.insight import MEMORY_FAULTS, Insight
from crashtriage.rules.situation import traits_of

_CAUSES = MEMORY_FAULTS | {"mmap-fault", "buffer-overflow", "uninitialized-memory", "out-of-memory"}
_ORDINALS = "first second third fourth fifth sixth seventh eighth".split()
_VTABLE = "__vptr"


def named_pointer(crash: Crash, finding: Finding) -> Insight | None:
    pointer = crash.pointer
    if not pointer or finding.cause not in _CAUSES:
        return None
    is_null = finding.cause == "null-dereference" and _is_null(pointer)
    if finding.cause in ("out-of-memory", "mmap-fault"):
        # The finding has told what the pointer points to, or should have.
        is_about_it = finding.cause == "mmap-fault" or pointer.value == 0
        return Insight(f"The pointer is {_subject(pointer)}.") if is_about_it and _is_lasting(pointer) else None
    headline = _null_headline(crash, pointer) if is_null and pointer.expression else ""
    opening = "" if headline else _introduction(crash, pointer)
    sentences = [opening, *_history(crash, pointer, is_null, is_introduced=bool(headline or opening))]
    if not headline and not any(sentences):
        return None
    evidence = list(_evidence(crash, pointer))
    steps = _steps(crash, pointer) if is_null else _request(crash, pointer)
    sentence = " ".join(filter(None, sentences))
    return Insight(sentence, evidence, steps, replaces_advice=is_null and bool(steps), headline=headline)


def _request(crash: Crash, pointer: Pointer) -> list[Advice]:
    """A debugger's stack has no fault address, but the session that printed it can tell the pointer's value."""
    top = crash.frames[0]
    is_open = pointer.value is None and questions.fault_address(crash) is None
    is_printable = pointer.frame == 0 and pointer.role == "data" and _is_lasting(pointer)
    has_source = top.symbols == "report" and top.line and not traits_of(crash).isdisjoint(("gdb", "lldb"))
    if not (is_open and is_printable and has_source):
        return []
    return [Step(f"Show its value: `p {_plain(pointer.expression)}` in the debugger tells whether it is null.", "send")]


def _is_lasting(pointer: Pointer) -> bool:
    """It has a name, and that is not a call."""
    return pointer.expression is not None and "(...)" not in pointer.expression


def _is_null(pointer: Pointer) -> bool:
    return pointer.role != "storage" and pointer.value is not None and pointer.value < questions.NEVER_MAPPED


def _plain(expression: str | None) -> str:
    return phrases.without_backticks(phrases.shortened(expression or "", 120))


def _code(expression: str | None) -> str:
    return f"`{_plain(expression)}`"


def _frame(crash: Crash, pointer: Pointer) -> Frame:
    """The pointer's frame or, where its name is from inlined code, a stand-in for that code."""
    place = pointer.place
    # A global has its meaning in the outermost function, which can be a template that the program's is inlined into.
    is_in_template = place and crash.facts.is_from_memory and (place.function or "").startswith("std::")
    if place and place.function and place.line and not (is_in_template and pointer.origin == "global"):
        return Frame(function=place.function, file=place.file, line=place.line)
    return crash.frames[pointer.frame]


def _subject(pointer: Pointer) -> str:
    expression = pointer.expression or ""
    if pointer.role == "vtable":
        return f"the vtable pointer of {_code(_object_with_vtable(expression))}"
    return f"a pointer inside {_code(expression)}" if pointer.role == "inside" else _code(expression)


def _object_with_vtable(expression: str) -> str:
    holder = expression.removesuffix(_VTABLE)
    return f"*{holder.removesuffix('->')}" if holder.endswith("->") else holder.removesuffix(".")


def _null_headline(crash: Crash, pointer: Pointer) -> str:
    subject = _subject(pointer)
    state = "null" if pointer.value == 0 else f"{pointer.value:#x}, just past null,"
    place = phrases.place_of(_frame(crash, pointer))
    return f"{subject[0].upper()}{subject[1:]} is {state} in {place}, which {_use(crash, pointer)}."


def _use(crash: Crash, pointer: Pointer) -> str:
    """What the code does with the pointer, after `which`."""
    expression, target = pointer.expression or "", pointer.target or ""
    if pointer.given:
        function, parameter = pointer.given
        passed = _code(target) if target else "it"
        if parameter == "object":
            return f"calls {function} on {passed}"
        passed = f"the address of {passed}" if target else passed
        return f"passes {passed} to {function}" + (f" as the {parameter}" if parameter not in ("", "string") else "")
    if pointer.role == "function":
        return "calls it"
    if pointer.role == "vtable":
        return f"calls {target or 'a virtual method'}"
    verb = "writes" if crash.access and crash.access.kind == "write" else "reads"
    if target.endswith(_VTABLE) and verb == "reads":
        return "reads its vtable, as a virtual call does"
    for joiner in ("->", "."):
        if target.startswith(expression + joiner) and not target.endswith(_VTABLE):
            return f"{verb} its field {_code(target.removeprefix(expression + joiner))}"
    return f"{verb} {_code(target)}" if target and target != expression else f"{verb} through it"


def _introduction(crash: Crash, pointer: Pointer) -> str:
    """For a pointer that is not known to be null. It may be good, and the index or the length bad."""
    if pointer.given and pointer.expression:
        function, parameter = pointer.given
        passed = _code(pointer.target or pointer.expression)
        if parameter == "object":
            return f"The fault is under {function}, which was called on {passed}."
        passed = _code(f"&{pointer.target}") if pointer.target and pointer.role != "storage" else passed
        return f"The {parameter or 'pointer'} that was given to {function} is {passed}."
    if not pointer.expression:
        return ""
    if pointer.role == "function":
        return f"The pointer that was called is {_subject(pointer)}."
    index = f", where {_code(pointer.index)} is {pointer.index_value:,}" if pointer.index_value is not None else ""
    if pointer.role == "storage":
        return f"The address is that of {_code(pointer.target or pointer.expression)}{index}."
    value = "" if pointer.value is None else f" ({pointer.value:#x})"
    function = phrases.name_of(_frame(crash, pointer))
    return f"The pointer is {_subject(pointer)}{value}, and {function} {_use(crash, pointer)}{index}."


def _history(crash: Crash, pointer: Pointer, is_null: bool, *, is_introduced: bool) -> Iterator[str]:
    """Where the value came from, in this function and then in each caller that passed it on."""
    expression = pointer.expression or ""
    if pointer.role == "vtable":
        yield "An object is left so when it has been freed or overwritten, or was never constructed."
        return
    if is_null and pointer.role == "inside":
        yield "The container is empty, or has been moved from, destroyed or overwritten."
    elif is_null and expression.endswith(".data()"):
        yield f"So {_code(expression.removesuffix('.data()'))} is empty."
    if pointer.role in ("inside", "storage"):
        return
    origin = _origin(pointer, is_null)
    if expression.endswith("(...)"):
        yield "Nothing checks that result." if pointer.is_unchecked and is_null else ""
    elif origin and not (pointer.passed and pointer.expression and not pointer.source):
        subject = f"The {pointer.given.parameter or 'pointer'} of {pointer.given.function}" if pointer.given else ""
        yield f"{'It' if is_introduced else subject or 'The pointer'} is {origin}."
    for number, passed in enumerate(_chain(pointer)[1:]):
        caller = f"{'Its' if number else 'The'} caller, {phrases.place_of(_frame(crash, passed))},"
        yield f"{caller} passed {_what_was_passed(passed, is_null)}."


def _origin(pointer: Pointer, is_null: bool) -> str:
    """A noun phrase. Empty where the expression shows all that is known."""
    expression, source = pointer.expression or "", pointer.source
    if pointer.origin == "call":
        # For a pointer that is not null, a test for null would have changed nothing.
        unchecked = "unchecked " if pointer.is_unchecked and is_null else ""
        what = f"the {unchecked}result of {phrases.without_backticks(pointer.callee or 'a call')}"
    elif pointer.origin == "argument":
        ordinal = f"the function's {_ORDINALS[pointer.argument - 1]} argument" if pointer.argument else "an argument"
        what = f"the argument {_code(source)}" if source else "an argument" if expression else ordinal
        what = "" if expression == "this" and not source else what
    elif pointer.origin == "global":
        what = f"the global {_code(source)}" if source else "a global" if "->" not in expression else ""
    elif source:
        what = f"the value of {_code(source)}"
    elif pointer.origin == "member" and not expression:
        holder = _origin(pointer.holder, is_null=False) if pointer.holder else ""
        what = f"the member at offset {pointer.holder_offset} of {holder}" if holder else "a member of another object"
    else:
        what = "set to null in this function" if pointer.is_set_to_null else ""
    return f"an offset from {what}" if what and pointer.distance != 0 else what


def _what_was_passed(passed: Pointer, is_null: bool) -> str:
    origin = _origin(passed, is_null).replace("the function's", "its").replace("in this function", "there")
    if not passed.expression or passed.expression.endswith("(...)"):
        return "null" if passed.is_set_to_null else origin
    which = f", which is {origin}" if origin and (passed.source or not passed.passed) else ""
    if not passed.target and passed.role != "storage":
        return _subject(passed) + which
    address = f"the address of {_code(passed.target or passed.expression)}"
    return f"{address}; the null is {_subject(passed)}{which}" if passed.value == 0 else address


def _chain(pointer: Pointer) -> list[Pointer]:
    return [pointer, *_chain(pointer.passed)] if pointer.passed else [pointer]


def _evidence(crash: Crash, pointer: Pointer) -> Iterator[Evidence]:
    access = crash.access
    if pointer.expression and access and access.base and not pointer.given and pointer.role == "data":
        kind = f", of type {phrases.shortened(pointer.type, 120)}" if pointer.type else ""
        yield Evidence(f"the binary shows that the address comes from {_code(pointer.expression)}{kind}")
    yield from (phrases.on_stack(crash.frames[each.frame], ", which passed it") for each in _chain(pointer)[1:])


def _steps(crash: Crash, pointer: Pointer) -> list[Advice]:
    """The fix goes where the value came from. A step has no backticks, which there would mark a command."""
    last = _chain(pointer)[-1]
    place = phrases.place_of(_frame(crash, last))
    name = _plain(last.source or last.expression)
    if last.role == "vtable":
        return [f"Find who owns {_object_with_vtable(name)}, and whether it is destroyed too early.", "@memory-checker"]
    if last.role == "inside" or name.endswith(".data()"):
        return [f"Check in {place} that {name.removesuffix('.data()')} is filled and still alive."]
    if last.origin == "call" and last.callee:
        return [f"Check the result of {phrases.without_backticks(last.callee)} in {place}, and find why it is null."]
    if last.origin in ("member", "global") and name:
        return [f"Find where {name} is assigned: it was not set yet, or had been cleared, by the time of {place}."]
    if last.is_set_to_null and last is not pointer:
        return [f"Pass a valid pointer in {place}, or make the function that it calls accept null."]
    if last.origin == "argument":
        return [
            f"Find the caller that passes null to {phrases.name_of(crash.frames[last.frame])}, or test for it there."
        ]
    return [f"Find the path on which {name} is left null before {place}, and test for it there."] if name else []
