"""The part of a function that depends on its checks of the CPU."""

from crashtriage.gate.functions import Function, reached_from


def guarded_by(function: Function, checks: set[int]) -> set[int]:
    """The instructions that cannot be reached without passing between a check and the place where its sides meet.

    A check is a branch, a call of a function that refuses some CPUs, or on 32-bit ARM any instruction with a condition.
    """
    bypassing = dict(function.successors)
    for check in checks:
        if stops_program(function, check):
            bypassing[check] = []
        elif len(function.successors[check]) > 1:
            bypassing[check] = [function.meeting_points[check]]
    unguarded = reached_from(function.start, bypassing) - (checks & function.graph.predicated.keys())
    return function.successors.keys() - unguarded


def stops_program(function: Function, check: int) -> bool:
    """On one of its sides, which then never meet."""
    if check in function.callees and check not in function.graph.predicated and len(function.successors[check]) < 2:
        return True
    return not all(side in function.meeting_points for side in function.successors[check])
