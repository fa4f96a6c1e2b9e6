"""The stage that gives a hint to each frame whose library is stripped."""

from itertools import pairwise
from weakref import WeakKeyDictionary

from crashtriage.binaries.image import Image
from crashtriage.model import Crash, Frame, Hint

# Reports of one bug have the same frames again and again.
_hints: WeakKeyDictionary[Image, dict[int, Hint | None]] = WeakKeyDictionary()


def add_hints(crash: Crash, images: dict[int, Image]) -> None:
    """`images` has the image of each frame that is in one, by the frame's id."""
    faulting = crash.faulting_frame
    # A dump can have hundreds of idle threads.
    for frames in (crash.frames, *(stack.frames for stack in crash.stacks if stack.role != "thread")):
        for frame in frames:
            image, address = images.get(id(frame)), frame.elf_address
            if image and address is not None and not frame.function:
                known = _hints.setdefault(image, {})
                if address not in known:
                    # Imported here, because a library with its symbols needs none of it.
                    from crashtriage.hints.choice import hint_at

                    known[address] = hint_at(image, address, may_be_leaf=frame is frames[0] or frame is faulting)
                frame.hint = known[address]
    for frame, caller in pairwise(crash.frames):
        if not frame.function and frame.module != caller.module and (image := images.get(id(caller))):
            frame.hint = _as_imported(caller, image) or frame.hint


def _as_imported(caller: Frame, image: Image) -> Hint | None:
    """A call into another library names its function. That may since have jumped to another, as into its cold part."""
    if caller.trust != "cfi" or not caller.is_return_address or caller.elf_address is None:
        return None
    from crashtriage.binaries.demangle import demangle
    from crashtriage.isa.calls import call_before, mode_at

    callee = call_before(image, caller.elf_address + 1, mode_at(image, caller.elf_address))
    return Hint("function", demangle(callee.name)) if callee and callee.name and not callee.address else None
