"""Use of uninitialized memory, and whether it came from an arena."""

from collections.abc import Iterator

from crashtriage.model import Crash, Evidence, Frame, base_name
from crashtriage.names import bare_name, words_in
from crashtriage.rules import facts
from crashtriage.rules.finding import Finding

_FINDINGS = ("use-of-uninitialized-value", "Uninitialized value was", "uninitialised", "Uninitialized bytes in")
_ARENA_WORDS = {"arena", "arenas", "slab", "slabs", "bump", "obstack", "mempool", "palloc", "monotonic"}
# These name much besides allocators, such as thread pools and max pooling, so they count only beside one of the next.
_DOUBTFUL_WORDS = {"pool", "pooled", "zone", "region", "linear"}
_ALLOCATING_WORDS = {
    "alloc", "allocate", "allocator", "malloc", "memory", "mem", "buffer", "block", "chunk", "object", "acquire",
    "take", "get", "grow", "new", "refill", "resource", "reserve", "create", "init", "borrow",
}  # fmt: skip
_OTHER_POOLS = {"thread", "worker", "task", "connection", "max", "average", "avg", "pooling", "job"}
_DEEPEST_ALLOCATOR = 4


def uninitialized_use(crash: Crash) -> Iterator[Finding]:
    finding = facts.statement_with(crash, *_FINDINGS)
    if not finding:
        return
    evidence = [facts.said(finding)]
    used = f"An uninitialized value was used{facts.where(crash)}"
    created = facts.statement_with(crash, "value was created")
    origin = next((stack.frames for stack in crash.stacks if stack.role == "origin"), [])
    own = [frame for frame in origin if not frame.is_runtime]
    is_local = created is not None and ("stack frame" in created.text or "stack allocation" in created.text)
    if created and created is not finding:
        evidence.append(facts.said(created))

    steps, top = [], crash.frames[0] if crash.frames else None
    if not created:
        steps = [
            "Find where it came from: run again with -fsanitize-memory-track-origins=2, or valgrind's "
            "--track-origins=yes."
        ]
    if foreign := _uninstrumented(crash, origin):
        evidence.append(facts.on_stack(foreign, ", which MSan sees into only if it was built with MSan"))
        steps = [
            f"Rule out a false alarm: build {foreign.module or 'that library'} with -fsanitize=memory too, or check "
            "with valgrind.",
            *steps,
        ]
    source = f"; it was created in {facts.place_of(own[0])}" if own else ""
    yield Finding("uninitialized-memory", "likely" if foreign else "confirmed", f"{used}{source}.", evidence, steps)

    allocator = None if is_local else next(filter(_is_arena, _near_allocation(origin)), None)
    variable = created.text.split("'")[1] if created and is_local and created.text.count("'") > 1 else ""
    if allocator or _names_arena(words_in(variable)):
        arena = facts.place_of(allocator) if allocator else f"the buffer '{variable}'"
        shown = [Evidence(f"the origin's stack runs through {arena}", allocator.report_line)] if allocator else []
        summary = f"{used}. It came from the arena of {arena}, which hands out memory without clearing it."
        yield Finding("uninitialized-arena", "confirmed" if allocator else "likely", summary, evidence + shown)
    elif not created and top and (framework := _framework(crash.frames)):
        summary = (
            f"{used}. The stack runs in a framework that keeps its data in an arena, so it probably came from there."
        )
        advice = [
            *steps,
            "Look for a field that a kernel's Init or Prepare step leaves unset: the arena does not clear what it "
            "hands out.",
            "As a test, zero the arena before use. If the fault goes away, set the missing field.",
        ]
        yield Finding("uninitialized-arena", "likely", summary, [*evidence, facts.on_stack(framework)], advice)


def _near_allocation(origin: list[Frame]) -> list[Frame]:
    """A pool far down the stack is what runs the code, not what holds its memory."""
    first = next((index for index, frame in enumerate(origin) if not frame.is_runtime), len(origin))
    return origin[: first + _DEEPEST_ALLOCATOR]


def _is_arena(frame: Frame) -> bool:
    if frame.is_runtime and "pmr" not in (frame.function or "") and "obstack" not in (frame.function or ""):
        return False  # malloc's own arenas are the ordinary heap.
    return _names_arena(words_in(bare_name(frame.function or ""))) or bool(
        _ARENA_WORDS.intersection(words_in(base_name(frame.file or "")))
        and _ALLOCATING_WORDS.intersection(words_in(frame.function or ""))
    )


def _names_arena(name: list[str]) -> bool:
    words = set(name)
    is_pool = words & _DOUBTFUL_WORDS and (words & _ALLOCATING_WORDS or name[-1] == "pool") and not words & _OTHER_POOLS
    return bool(words & _ARENA_WORDS or is_pool)


def _framework(frames: list[Frame]) -> Frame | None:
    in_tree = (frame for frame in frames if "/lite/micro/" in (frame.file or "").replace("\\", "/"))
    return facts.frame_among(frames, "arena_frameworks") or next(in_tree, None)


def _uninstrumented(crash: Crash, origin: list[Frame]) -> Frame | None:
    """MSan does not see the writes of a library built without it, and so takes what that wrote for uninitialized."""
    if facts.statement_with(crash, "uninitialised"):
        return None
    near = [*crash.frames[:2], *origin[1:2]]
    system = (frame for frame in near if (frame.path or "").startswith(("/lib", "/usr/lib")) and not frame.file)
    return next(
        (
            frame
            for frame in system
            if "__libc_start" not in (frame.function or "") and "san" not in (frame.module or "")
        ),
        None,
    )
