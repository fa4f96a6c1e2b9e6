"""Picks the few insights that a verdict has room for."""

from collections.abc import Callable
from itertools import islice

from crashtriage.model import Crash
from crashtriage.rules.finding import Finding
from crashtriage.rules.insights import (
    arguments,
    callers,
    checkers,
    duplicates,
    missing_code,
    moments,
    owners,
    scripts,
    second_crashes,
    surroundings,
    teardown,
    threads,
    values,
)
from crashtriage.rules.insights.insight import Insight

# The most telling first. A verdict that lists many guesses is worse than one that misses some.
_INSIGHTS: tuple[Callable[[Crash, Finding], Insight | None], ...] = (
    second_crashes.in_crash_reporter,
    second_crashes.in_signal_handler,
    duplicates.two_copies,
    values.requested_size,
    surroundings.memory_limit,
    surroundings.jni_call,
    missing_code.pc_in_no_file,
    moments.exit_or_load,
    scripts.interpreter_state,
    moments.after_fork,
    threads.aborted_from_outside,
    threads.closed_meanwhile,
    threads.used_meanwhile,
    values.odd_pointer,
    arguments.zero_divisor,
    surroundings.small_stack,
    checkers.false_alarm,
    checkers.race,
    checkers.overrun,
    owners.foreign_code,
    surroundings.large_pages,
    arguments.null_in_call,
    arguments.null_handed_down,
    teardown.in_destructor,
    checkers.freed_block,
    surroundings.refused_call,
    surroundings.build_flag,
    surroundings.listed_features,
    surroundings.emulator,
    surroundings.one_instruction,
    arguments.bad_buffer,
    owners.from_a_wheel,
)


def insights(crash: Crash, finding: Finding, most: int) -> list[Insight]:
    """Up to `most`, and then where the script or the nearest named caller was."""
    found = islice(filter(None, (insight(crash, finding) for insight in _INSIGHTS)), most)
    whereabouts = [
        callers.by_scanning(crash),
        callers.what_it_uses(crash),
        scripts.script_line(crash, finding) or callers.nearest_name(crash),
    ]
    return [*found, *filter(None, whereabouts)]
