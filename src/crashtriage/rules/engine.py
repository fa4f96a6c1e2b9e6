"""Runs every rule on a crash, and ranks what they find. The order of the rules decides nothing."""

from collections.abc import Sequence
from dataclasses import replace

from crashtriage.model import Crash
from crashtriage.model.verdicts import CONFIDENCES
from crashtriage.rules import declared
from crashtriage.rules.advice import Adviser
from crashtriage.rules.catalogue import causes
from crashtriage.rules.causes import (
    alignment,
    failed_checks,
    fallbacks,
    hangs,
    illegal_instructions,
    isa_mismatch,
    lengths,
    locks,
    mapped_files,
    null_pointers,
    out_of_memory,
    stack_overflow,
    traps,
    uninitialized,
    wild_pointers,
)
from crashtriage.rules.declared import DeclaredRule
from crashtriage.rules.finding import Finding, Rule
from crashtriage.rules.ownership import owner_of
from crashtriage.rules.verdicts import leading_verdict, plain_verdict

RULES: tuple[Rule, ...] = (
    alignment.misalignment,
    out_of_memory.failed_new,
    out_of_memory.failure_in_log,
    out_of_memory.killed,
    out_of_memory.reported_on_stack,
    out_of_memory.unchecked_allocation,
    failed_checks.own_check,
    failed_checks.trap_with_a_reason,
    fallbacks.by_signal,
    hangs.abandoned_lock,
    hangs.lock_cycle,
    hangs.still_running,
    illegal_instructions.illegal_instruction,
    isa_mismatch.by_instruction,
    isa_mismatch.by_suspect,
    isa_mismatch.by_name,
    isa_mismatch.by_own_warning,
    lengths.negative_length,
    locks.blocked_thread,
    mapped_files.mapped_file,
    null_pointers.null_call_without_signal,
    null_pointers.null_pointer,
    stack_overflow.exhausted_stack,
    stack_overflow.large_frame,
    traps.trap,
    uninitialized.uninitialized_use,
    wild_pointers.bad_jump,
    wild_pointers.guard_page,
    wild_pointers.heap_damage,
    wild_pointers.jump_into_data,
    wild_pointers.poison,
    wild_pointers.smashed_stack,
)


def judge(crash: Crash, team_rules: Sequence[DeclaredRule] = ()) -> None:
    """Sets the crash's `owner`, `verdict` and `alternatives`."""
    crash.owner = owner_of(crash)
    found = [finding for rule in RULES for finding in rule(crash)]
    found += declared.findings(crash, team_rules)
    leader, *others = rank(found)
    adviser = Adviser(crash)
    crash.verdict = leading_verdict(crash, leader, adviser)
    crash.alternatives = [plain_verdict(crash, other, adviser) for other in others if not _is_vague(other)]


def rank(findings: list[Finding]) -> list[Finding]:
    """One finding for each cause, best first. A finding that is at least likely ranks above those that it explains."""
    best: dict[str, Finding] = {}
    for finding in sorted(findings, key=_strength):
        known = best.setdefault(finding.cause, finding)
        if known is not finding and not finding.is_aside:
            best[finding.cause] = replace(known, evidence=known.evidence + finding.evidence)
    sure = [finding for finding in best.values() if finding.confidence != "possible"]
    explained = {cause for finding in sure if finding.cause in causes() for cause in causes()[finding.cause].explains}

    def place(finding: Finding) -> tuple[object, ...]:
        return not _overrules_ours(finding), finding.cause in explained, _strength(finding)

    return sorted(best.values(), key=place)


def _strength(finding: Finding) -> tuple[object, ...]:
    """A key that sorts the best finding first."""
    catalogue_order = list(causes()).index(finding.cause) if finding.cause in causes() else -1
    return (
        not _overrules_ours(finding),
        CONFIDENCES.index(finding.confidence),
        finding.is_aside,
        _is_vague(finding),
        catalogue_order,
        finding.is_quotation,
        not finding.next_steps,
        # Of two findings alike in all else, the one that says more is the better.
        -len(finding.summary),
        finding.summary,
    )


def _overrules_ours(finding: Finding) -> bool:
    return finding.is_team_rule and finding.confidence != "possible"


def _is_vague(finding: Finding) -> bool:
    return finding.cause in causes() and causes()[finding.cause].is_vague
