"""One function's control flow: which of its instructions run on every call, and what those call."""

from typing import NamedTuple

from crashtriage.gate.layout import Layout
from crashtriage.isa.calls import callee_of, code_address, never_returns
from crashtriage.isa.flow.graph import on_every_path
from crashtriage.isa.operation import Operation

# Stands among the successors for a return to the caller.
_EXIT = -1
_MOST_INSTRUCTIONS = 200_000


class Function(NamedTuple):
    """Instructions are known by their addresses."""

    entry: int
    # Those that can be reached from the entry, and which ones can run next after each.
    operations: dict[int, Operation]
    successors: dict[int, list[int]]
    # Those that have a condition of their own, as 32-bit ARM allows.
    predicated: set[int]
    # Those that run on every call that returns, and the functions in this library that they call.
    unconditional: set[int]
    sure_callees: list[int]


def read_function(layout: Layout, entry: int) -> Function:
    image, decoder, bounds = layout.image, layout.decoder_at(entry), layout.function_at(entry)
    operations: dict[int, Operation] = {}
    successors: dict[int, list[int]] = {}
    callees: dict[int, int] = {}
    predicated: set[int] = set()
    pending = [entry]
    while pending and len(operations) < _MOST_INSTRUCTIONS:
        address = pending.pop()
        if address in operations or address not in bounds or not (code := image.read(address, decoder.longest)):
            continue
        operations[address] = operation = decoder.operation(code, address)
        predicated.update(decoder.made_conditional_by(operation, image.read))
        flow = operation.flow()
        following = [address + operation.size] if flow.falls_through or address in predicated else []
        if flow.is_jump and flow.target is not None and (target := code_address(image, flow.target)) in bounds:
            following.append(target)
        elif flow.is_call or (flow.is_jump and not following):
            name, callee = callee_of(image, flow)
            if callee is not None:
                callees[address] = code_address(image, callee)
            if never_returns(name) and address not in predicated:
                following = []
            elif not following:
                following = [_EXIT]  # a tail call
        elif flow.is_return:
            following.append(_EXIT)
        successors[address] = following
        pending += following
    # A path that ends in abort or a throw does not reach the exit, and so excuses nothing.
    unconditional = set(on_every_path(entry, _EXIT, successors)) - predicated
    sure_callees = [callee for site, callee in callees.items() if site in unconditional]
    return Function(entry, operations, successors, predicated, unconditional, sure_callees)
