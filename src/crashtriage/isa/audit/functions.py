"""One function's control flow: which of its instructions run on every call, and what those call."""

import re
from typing import NamedTuple

from crashtriage.isa.audit.layout import Layout
from crashtriage.isa.audit.scan import decoder_at
from crashtriage.isa.calls import resolve

_EXIT = -1
_MOST_INSTRUCTIONS = 200_000
_NEVER_RETURN = re.compile(
    r"abort|_?exit|__stack_chk_fail|__assert\w*|__cxa_(?:throw|rethrow)\w*|_Unwind_Resume|_ZSt\d+__throw_\w+|_ZSt9terminatev"
)


class Function(NamedTuple):
    entry: int
    texts: dict[int, str]
    successors: dict[int, list[int]]
    predicated: set[int]
    unconditional: set[int]
    sure_callees: list[int]


def read_function(layout: Layout, entry: int) -> Function:
    library, decoder = layout.library, decoder_at(layout, entry)
    start, end = layout.function_at(entry)
    texts: dict[int, str] = {}
    successors: dict[int, list[int]] = {}
    callees: dict[int, int] = {}
    predicated: set[int] = set()
    pending = [entry]
    while pending and len(texts) < _MOST_INSTRUCTIONS:
        address = pending.pop()
        if address in texts or not start <= address < end or not (code := library.code(address, decoder.longest)):
            continue
        text, size = decoder.text_and_size(code, address)
        flow = decoder.flow(text, address, size)
        texts[address], after = text, address + size
        if decoder.family == "arm":
            predicated |= _predicated_by(layout, text, address, after)
        following = [after] if flow.falls_through or address in predicated else []
        target = flow.target & ~1 if flow.target and decoder.family == "arm" else flow.target
        if flow.is_jump and target is not None and start <= target < end:
            following.append(target)
        elif flow.is_call or (flow.is_jump and not following):
            name, callee = resolve(library, decoder, flow)
            if callee is not None:
                callees[address] = callee & ~1 if decoder.family == "arm" else callee
            following = (
                [] if name and _NEVER_RETURN.fullmatch(name) and address not in predicated else following or [_EXIT]
            )
        elif flow.is_return:
            following.append(_EXIT)
        successors[address] = following
        pending += following
    unconditional = _on_every_path(entry, successors) - predicated
    return Function(
        entry,
        texts,
        successors,
        predicated,
        unconditional,
        [callee for site, callee in callees.items() if site in unconditional],
    )


def _predicated_by(layout: Layout, text: str, address: int, after: int) -> set[int]:
    """32-bit ARM can make an instruction conditional with no branch: by its own top bits, or in Thumb's IT block."""
    if after - address == 4 and decoder_at(layout, address).alignment == 4:
        return {address} if layout.library.code(address + 3, 1) < b"\xe0" else set()
    block = set()
    for _ in range(len(text.partition(" ")[0]) - 1 if text.startswith("it") else 0):
        block.add(after)
        after += 4 if layout.library.code(after + 1, 1) >= b"\xe8" else 2
    return block


def _on_every_path(entry: int, successors: dict[int, list[int]]) -> set[int]:
    """Those on every path to a return. A path that ends in abort or a throw is not one, and so excuses nothing.

    They all lie on any one such path, and they are the places on it that no detour from an earlier place jumps over.
    """
    path = _path_to_exit(entry, successors)
    position = {address: index for index, address in enumerate(path)}
    sure, seen, farthest = set(), set(), 0
    for index, address in enumerate(path):
        if farthest <= index:
            sure.add(address)
        detour = list(successors.get(address, ()))
        while detour:
            step = detour.pop()
            if step in position:
                farthest = max(farthest, position[step])
            elif step not in seen:
                seen.add(step)
                detour += successors.get(step, ())
    return sure


def _path_to_exit(entry: int, successors: dict[int, list[int]]) -> list[int]:
    came_from, queue = {entry: entry}, [entry]
    for address in queue:
        for step in successors.get(address, ()):
            if step not in came_from:
                came_from[step] = address
                queue.append(step)
    path = [_EXIT] if _EXIT in came_from else [entry]
    while path[-1] != entry:
        path.append(came_from[path[-1]])
    return path[::-1]
