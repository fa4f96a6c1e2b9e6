"""The stage that gives a hint to each frame whose library is stripped."""

from weakref import WeakKeyDictionary

from crashtriage.binaries.image import Image
from crashtriage.model import Crash, Hint

# Reports of one bug have the same frames again and again.
_hints: WeakKeyDictionary[Image, dict[int, Hint | None]] = WeakKeyDictionary()


def add_hints(crash: Crash, images: dict[int, Image]) -> None:
    """`images` has the image of each frame that is in one, by the frame's id."""
    faulting = crash.faulting_frame
    for frames in (crash.frames, *(stack.frames for stack in crash.stacks)):
        for frame in frames:
            image, address = images.get(id(frame)), frame.elf_address
            if image and address is not None and not frame.function:
                known = _hints.setdefault(image, {})
                if address not in known:
                    # Imported here, because a library with its symbols needs none of it.
                    from crashtriage.hints.choice import hint_at

                    known[address] = hint_at(image, address, may_be_leaf=frame is frames[0] or frame is faulting)
                frame.hint = known[address]
