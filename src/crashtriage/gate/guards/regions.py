"""The part of a function that depends on its checks of the CPU."""

from crashtriage.gate.functions import Function, reached_from


def guarded_by(function: Function, checks: set[int]) -> set[int]:
    """The instructions that cannot be reached without passing between a check and the place where its sides meet.

    A check is a branch, or on 32-bit ARM any instruction with a condition.
    """
    bypassing = dict(function.successors)
    for check in checks:
        sides = function.successors[check]
        if len(sides) > 1:
            # Where one side stops the program, the sides never meet.
            meets = all(side in function.meeting_points for side in sides)
            bypassing[check] = [function.meeting_points[check]] if meets else []
    unguarded = reached_from(function.start, bypassing) - (checks & function.graph.predicated.keys())
    return function.successors.keys() - unguarded
