"""Sorts the instructions that a CPU lacks by how surely they run."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from crashtriage.gate.calls import Callee
from crashtriage.gate.guards.pointers import Pointers
from crashtriage.gate.guards.probes import NEED_THE_KERNEL, guard_by_shape
from crashtriage.gate.startup import StartUp
from crashtriage.gate.subject import Subject
from crashtriage.model.audits import Guard, Reach

_LONGEST_SEARCHED_GAP = 1 << 14

# Takes, of the addresses that are left, those that it holds. None takes them all.
_Sieve = tuple[set[int] | None, Reach, Guard | None]


class Reached(NamedTuple):
    """Instructions of one extension in one function."""

    start: int
    extension: str
    addresses: list[int]
    reach: Reach
    guard: Guard | None = None


def sorted_by_reach(subject: Subject, start_up: StartUp, emulated: set[int]) -> Iterator[Reached]:
    """`emulated` are the instructions that emulation has run into."""
    library, lacking = subject.library, subject.lacking
    for start, by_extension in lacking.outline_atomics.items():
        yield Reached(start, "lse", by_extension["lse"], "guarded", "outline-atomic")
    if subject.baseline_sibling:
        for start, by_extension in lacking.by_function.items():
            yield from (Reached(start, *found, "guarded", "variant") for found in by_extension.items())
        return
    guards = _guards_by_function(subject, start_up) if lacking.by_function else {}
    for start, by_extension in lacking.by_function.items():
        at_load = start_up.at_load.get((library, start), set())
        at_start = start_up.at_start.get((library, start), set())
        unguarded, guard = subject.checks.unguarded_sites(start), guards.get(start)
        if subject.is_built_throughout and subject.checks.is_unread(start):
            unguarded = None
        for extension, addresses in by_extension.items():
            own_guard = guard_by_shape(library, extension, addresses)
            may_start = set() if own_guard or extension.startswith(NEED_THE_KERNEL) else at_start
            if emulated and may_start is not None and not emulated.isdisjoint(addresses):
                may_start = may_start | emulated
            sieves: list[_Sieve] = [(at_load, "at-load", None), (may_start, "at-start", None)]
            if own_guard:
                sieves.append((None, "guarded", own_guard))
            elif not guard and _may_hold_other_kernels(subject, start):
                sieves.append((set(addresses) - library.function(start).successors.keys(), "guarded", "pointer"))
            sieves.append((unguarded, "guarded" if guard else "no-guard-seen", guard))
            yield from _sifted(Reached(start, extension, addresses, "guarded", "check"), sieves)


def _may_hold_other_kernels(subject: Subject, start: int) -> bool:
    """Where no table describes the code, a function that only a pointer leads to seems a part of the one before it."""
    layout = subject.library.layout
    is_short = len(layout.function_at(start)) <= _LONGEST_SEARCHED_GAP
    return subject.dispatch.may_have_kernels and not layout.is_described(start) and is_short


def _sifted(rest: Reached, sieves: list[_Sieve]) -> Iterator[Reached]:
    start, extension, addresses, _, _ = rest
    for sites, reach, guard in sieves:
        if sites is None:
            yield Reached(start, extension, addresses, reach, guard)
            return
        if sites and (taken := [address for address in addresses if address in sites]):
            yield Reached(start, extension, taken, reach, guard)
            if not (addresses := [address for address in addresses if address not in sites]):
                return
    yield rest._replace(addresses=addresses)


def _guards_by_function(subject: Subject, start_up: StartUp) -> dict[int, Guard]:
    """The functions that are entered only behind a check, or through a pointer that is chosen for the CPU."""
    library, checks, dispatch = subject.library, subject.checks, subject.dispatch
    pointers = Pointers(library, checks, dispatch)
    leading = start_up.leading[library]
    entered = {start for each, start in start_up.at_start if each is library}
    guards: dict[int, Guard] = {}
    for start in leading - entered:
        if callers := library.calls.callers.get(start):
            # A caller that does not lead here makes its call behind a check.
            if not leading.issuperset(callers) or any(
                start not in checks.unguarded_callees(caller) for caller in callers if caller in checks.aware
            ):
                guards[start] = "check"
        elif guard := pointers.guard_of(start):
            guards[start] = guard
        else:
            entered.add(start)

    def plainly_called(start: int) -> set[Callee]:
        callees = checks.unguarded_callees(start)
        chosen = dispatch.chosen_callees(start) & callees
        guards.update({callee: "dispatch" for callee in chosen if isinstance(callee, int) and callee not in guards})
        return callees - chosen

    if not guards and not dispatch.may_have_kernels:
        return {}
    exposed = _spread(dict.fromkeys(entered, "check"), leading, plainly_called)
    behind_guards = {start: guard for start, guard in guards.items() if start not in exposed}
    rest = leading.difference(exposed)
    guards = _spread(behind_guards, rest, checks.unguarded_callees)
    # These are called only by one another.
    circles = {start: guard for start in rest.difference(guards) if (guard := pointers.guard_of(start))}
    return _spread(circles, rest.difference(guards), checks.unguarded_callees) | guards


def _spread(marks: dict[int, Guard], within: set[int], callees_of: Callable[[int], set[Callee]]) -> dict[int, Guard]:
    """Each function takes the mark of the first caller that reaches it."""
    queue = sorted(marks)
    for start in queue:
        for callee in sorted(within.intersection(callees_of(start))):
            if callee not in marks:
                marks[callee] = marks[start]
                queue.append(callee)
    return marks
