"""Finds the code in a function that runs only if the CPU's answer to a query allows it."""

import re
from collections.abc import Callable

from crashtriage.isa.audit.functions import Function
from crashtriage.isa.decoder import Decoder
from crashtriage.isa.x86_syntax import full_register

_FLAGS = "flags"
_MOST_CHECKS = 64
_SETS_FLAGS = re.compile(r"c?cm[pn]|te?st|bt\b|teq|ands|subs|adds|lsls|lsrs")


def checked_code(function: Function, decoder: Decoder, is_query: Callable[[int], bool]) -> set[int]:
    """The instructions that can be reached by only one side of a branch that depends on a query's answer."""
    checked: set[int] = set()
    for branch in _dependent_branches(function, decoder, is_query)[:_MOST_CHECKS]:
        checked |= function.predicated & {branch}
        for side in function.successors[branch] if len(function.successors[branch]) == 2 else ():
            checked |= function.texts.keys() - _reached_without(function, branch, side)
    return checked


def _dependent_branches(function: Function, decoder: Decoder, is_query: Callable[[int], bool]) -> list[int]:
    """Follows the answer through registers, the stack and the flags, in the order of the addresses."""
    holders: set[str] = set()
    branches = []
    for address, text in sorted(function.texts.items()):
        flow = decoder.flow(text, address, 0)
        destinations, source = decoder.move(text)
        operands = re.sub(r"\bw(\d)", r"x\1", source or text.partition(" ")[2])
        registers = set(map(full_register, re.findall(r"\b[a-z]\w{1,3}\b", operands)))
        depends = is_query(address) or source in holders or bool(holders & registers)
        if address in function.predicated and _FLAGS in holders:
            branches.append(address)
        if flow.is_call:
            holders = {place for place in holders if re.match(decoder.callee_saved, place) or "[" in place}
            holders |= {decoder.result_register} if is_query(address) else set()
        elif text == "cpuid":
            holders |= {"rax", "rbx", "rcx", "rdx"}
        elif flow.is_jump:
            if depends or (not registers and _FLAGS in holders):
                branches.append(address)
        else:
            depends = depends or (text.startswith(("set", "cset", "cmov", "csel")) and _FLAGS in holders)
            sets_flags = _SETS_FLAGS.match(text) or (
                decoder.family == "x86" and not re.match("c?mov|lea|set|push|pop", text)
            )
            changed = {*destinations, *([_FLAGS] if sets_flags else [])}
            holders = holders | changed if depends else holders - changed
    return branches


def _reached_without(function: Function, branch: int, side: int) -> set[int]:
    reached, pending = set(), [function.entry]
    while pending:
        if (address := pending.pop()) not in reached:
            reached.add(address)
            pending += [step for step in function.successors.get(address, ()) if (address, step) != (branch, side)]
    return reached
