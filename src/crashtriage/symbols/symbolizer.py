"""The stage that gives a crash's frames their names."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from crashtriage.binaries.image import Image
from crashtriage.model import Crash, Frame, SymbolState, base_name
from crashtriage.symbols.addresses import agrees, elf_addresses
from crashtriage.symbols.languages import JAVA_FILES
from crashtriage.symbols.provider import Provider, Search, Wanted, search

_MOST_FILES_NAMED = 3


class _Placed(NamedTuple):
    """A frame, with the image that it ran in and the address of its pc there."""

    frame: Frame
    address: int
    image: Image


class Symbolizer:
    """Asks the providers in the order given."""

    def __init__(self, providers: list[Provider]) -> None:
        self._providers = providers

    def name_frames(self, crash: Crash) -> dict[int, Image]:
        """Names the frames of all the crash's stacks. Gives the image of each that is in one, by the frame's id."""
        for provider in self._providers:
            provider.refresh()
            for notice in provider.notices:
                crash.warn(*notice)
        stacks = [crash.frames, *(stack.frames for stack in crash.stacks)]
        callers: set[int] = set()
        if crash.callers_are_return_addresses:
            callers = {id(frame) for frames in stacks for frame in _at_return_addresses(frames, crash.top_frame_number)}
        images: dict[int, Image] = {}
        for (module, build_id, apk_offset), frames in _by_module(stacks).items():
            if module:
                wanted = Wanted(module, build_id, crash.arch, apk_offset)
                placed = _place(crash, frames, search(self._providers, wanted))
            else:
                placed = self._place_without_module(crash, frames)
            for frame, address, image in placed:
                # One byte back from a return address is inside the call.
                _name(frame, address - 1 if id(frame) in callers else address, image)
                images[id(frame)] = image
            for image in dict.fromkeys(place.image for place in placed):
                crash.arch = crash.arch or image.arch
                for notice in image.notices:
                    crash.warn(*notice)
        return images

    def all_images(self) -> list[Image]:
        return [image for provider in self._providers for image in provider.all_images()]

    def _place_without_module(self, crash: Crash, frames: list[Frame]) -> list[_Placed]:
        """gdb names no module for the program itself, nor where it has source lines."""
        program = base_name(crash.process.name or "")
        names = [name for provider in self._providers for name in provider.singled_out()]
        placed: dict[int, _Placed] = {}
        for name in dict.fromkeys(filter(None, [*names, program])):
            for image in search(self._providers, Wanted(name, arch=crash.arch)).images:
                inside = [
                    _Placed(frame, address, image)
                    for frame, address in zip(frames, elf_addresses(crash, frames, image), strict=True)
                    if address is not None and image.holds_code_at(address) and id(frame) not in placed
                ]
                answers = [agrees(*place) for place in inside]
                if inside and (True in answers or (False not in answers and name == program)):
                    crash.warn("matched-by-name", f"frames were matched to {image.names_label}; no build id proves it")
                    for place in inside:
                        place.frame.module = name
                        placed[id(place.frame)] = place
        return list(placed.values())


def _by_module(stacks: list[list[Frame]]) -> dict[tuple[str | None, str | None, int | None], list[Frame]]:
    """The frames that a binary could name, by their module, its build id and its place in an APK."""
    modules = defaultdict(list)
    for frames in stacks:
        for frame in frames:
            module = frame.module or ""
            if frame.pc is not None and not module.endswith((*JAVA_FILES, ".art")):
                apk_offset = frame.container_offset if module.endswith(".apk") else None
                modules[frame.module, frame.build_id, apk_offset].append(frame)
    return modules


def _place(crash: Crash, frames: list[Frame], found: Search) -> list[_Placed]:
    """Places the frames of one module, if exactly one build fits them. Otherwise says why not."""
    if not found.images:
        _give_up(crash, frames, found.state, found.why, warn=found.is_near_miss)
        return []
    options = [(image, elf_addresses(crash, frames, image)) for image in found.images]
    if not found.is_proved:
        options = [option for option in options if not _is_contradicted(frames, *option)]
    files = " and ".join(image.names_label for image in found.images[:_MOST_FILES_NAMED])
    if not options:
        why = f"the report's own names do not fit {files}, so that is another build"
        _give_up(crash, frames, "build-id-mismatch", why)
        return []
    if len(options) > 1:
        why = f"the report has no build id to choose among the builds {files}; give only the right one"
        _give_up(crash, frames, "not-found", why)
        return []
    ((image, addresses),) = options
    if all(address is None for address in addresses):
        _give_up(crash, frames, "not-found", "where it was loaded is not known; add gdb's `info sharedlibrary`")
        return []
    module = found.name or frames[0].module
    if not found.is_proved:
        lacks = "the file" if frames[0].build_id else "the report"
        text = f"{module} was matched to {image.names_label} by name; {lacks} has no build id to prove it"
        crash.warn("matched-by-name", text)
    if module and module.endswith(".apk"):
        module = image.own_name() or module
    for frame in frames:
        frame.module = module
    return [_Placed(frame, at, image) for frame, at in zip(frames, addresses, strict=True) if at is not None]


def _at_return_addresses(frames: list[Frame], top_number: int) -> Iterator[Frame]:
    """The frames whose pc is the instruction after a call. Inlined frames share their pc with the frame above."""
    is_exact = True
    for above, frame in zip([None, *frames], frames, strict=False):
        if above is None:
            is_exact = frame.number in (None, top_number)
        elif above.returns_from_signal:
            is_exact = True
        elif frame.pc is not None and above.pc not in (None, frame.pc):
            is_exact = False
        if not is_exact:
            yield frame


def _is_contradicted(frames: list[Frame], image: Image, addresses: list[int | None]) -> bool:
    """More of the report's own names disagree with the image than agree."""
    answers = [agrees(frame, at, image) for frame, at in zip(frames, addresses, strict=True) if not frame.file]
    return answers.count(False) > answers.count(True)


def _name(frame: Frame, address: int, image: Image) -> None:
    frame.elf_address = address
    if frame.function and frame.line:
        return  # The reporter had the debug information too, and has printed inlines as frames of their own.
    locations, state = image.locate(address)
    if locations and locations[-1].function:
        frame.function, frame.file, frame.line = locations[-1]
        frame.inlines, frame.symbols = tuple(locations[:-1]), state
    elif not frame.function:
        if state == "unreadable":
            why = "is damaged"
        elif image.holds_code_at(address):
            why = "has no symbol here; give the unstripped build"
        else:
            why = "has no code at this address"
        frame.symbols, frame.symbols_note = state, f"{image.names_label} {why}"


def _give_up(crash: Crash, frames: list[Frame], state: SymbolState, why: str, *, warn: bool = True) -> None:
    for frame in frames:
        if not frame.function:
            frame.symbols, frame.symbols_note = state, why
    if warn and state == "unreadable":
        crash.warn("unreadable-binary", why)
    elif warn:
        code = "build-id-mismatch" if state == "build-id-mismatch" else "no-matching-binary"
        crash.warn(code, f"{frames[0].module}: {why}")
