"""The stage that gives a crash's frames their names."""

from collections import defaultdict

from crashtriage.model import Crash, Frame, SymbolState, base_name
from crashtriage.symbols.addresses import agrees, elf_addresses
from crashtriage.symbols.library import Library
from crashtriage.symbols.store import Search, SymbolStore

_JAVA_CODE = (".jar", ".dex", ".vdex", ".odex", ".oat", ".art")


class Symbolizer:
    def __init__(self, paths: list[str]) -> None:
        self.store = SymbolStore(paths)

    def name_frames(self, crash: Crash) -> Library | None:
        """Names the frames of all the crash's stacks, and gives the library of the frame that faulted."""
        for notice in self.store.notices:
            crash.warn(*notice)
        modules: dict[tuple[str | None, str | None, int | None], list[Frame]] = defaultdict(list)
        callers: set[int] = set()
        for frames in (crash.frames, *(stack.frames for stack in crash.stacks)):
            callers |= _return_addresses(frames) if crash.callers_are_return_addresses else set()
            for frame in frames:
                if frame.pc is not None and not (frame.module or "").endswith(_JAVA_CODE):
                    in_apk = (frame.module or "").endswith(".apk")
                    modules[frame.module, frame.build_id, frame.container_offset if in_apk else None].append(frame)
        faulting, faulting_library = crash.faulting_frame, None
        for (module, build_id, apk_offset), frames in modules.items():
            if module:
                search = self.store.find(module, build_id, crash.arch, apk_offset)
                placed = self._place(crash, frames, search)
            else:
                placed = self._place_without_module(crash, frames)
            for frame, address, library in placed:
                _name(frame, address, id(frame) in callers, library)
                faulting_library = library if frame is faulting else faulting_library
            for library in {library for _, _, library in placed}:
                crash.arch = crash.arch or library.arch
                for notice in library.notices:
                    crash.warn(*notice)
        return faulting_library

    def _place(self, crash: Crash, frames: list[Frame], search: Search) -> list[tuple[Frame, int, Library]]:
        module = search.name or frames[0].module
        if not search.libraries:
            _give_up(
                crash,
                frames,
                search.state,
                search.why,
                warn=search.state != "not-found" or "architecture" in search.why,
            )
            return []
        options = [(library, elf_addresses(crash, frames, library)) for library in search.libraries]
        if not search.is_proved:
            options = [option for option in options if not _is_contradicted(frames, *option)]
        if len(options) != 1:
            files = " and ".join(library.richest.label for library in search.libraries[:3])
            why = (
                f"the report has no build id to choose among the builds {files}; give only the right one"
                if options
                else f"the report's own names do not fit {files}, so that is another build"
            )
            _give_up(crash, frames, "not-found" if options else "build-id-mismatch", why)
            return []
        library, addresses = options[0]
        if all(address is None for address in addresses):
            _give_up(crash, frames, "not-found", "where it was loaded is not known; add gdb's `info sharedlibrary`")
            return []
        if not search.is_proved:
            lacks = "the file" if frames[0].build_id else "the report"
            text = f"{module} was matched to {library.richest.label} by name; {lacks} has no build id to prove it"
            crash.warn("matched-by-name", text)
        if module and module.endswith(".apk"):
            module = library.guarded(library.image, "dynamic section", lambda: library.dynamic.soname) or module
        for frame in frames:
            frame.module = module
        return [(frame, at, library) for frame, at in zip(frames, addresses, strict=True) if at is not None]

    def _place_without_module(self, crash: Crash, frames: list[Frame]) -> list[tuple[Frame, int, Library]]:
        """gdb names no module for the program itself, nor where it has source lines."""
        names = [file.name for file in self.store.named_files] + [base_name(crash.process.name or "")]
        placed: dict[int, tuple[Frame, int, Library]] = {}
        for name in dict.fromkeys(filter(None, names)):
            for library in self.store.find(name, None, crash.arch).libraries:
                addresses = elf_addresses(crash, frames, library)
                inside = [
                    (frame, at, library)
                    for frame, at in zip(frames, addresses, strict=True)
                    if at is not None and library.holds_code_at(at) and id(frame) not in placed
                ]
                verdicts = [agrees(frame, at, library) for frame, at, _ in inside]
                if inside and (True in verdicts or (False not in verdicts and name == names[-1])):
                    crash.warn(
                        "matched-by-name", f"frames were matched to {library.richest.label}; no build id proves it"
                    )
                    for frame, at, _ in inside:
                        frame.module = name
                        placed[id(frame)] = (frame, at, library)
        return list(placed.values())


def _return_addresses(frames: list[Frame]) -> set[int]:
    """The frames whose pc is the instruction after a call. Inlined frames share their pc with the frame above."""
    callers, is_exact = set(), True
    for above, frame in zip([None, *frames], frames, strict=False):
        if above is None:
            is_exact = not frame.number
        elif above.returns_from_signal:
            is_exact = True
        elif frame.pc is not None and above.pc not in (None, frame.pc):
            is_exact = False
        if not is_exact:
            callers.add(id(frame))
    return callers


def _is_contradicted(frames: list[Frame], library: Library, addresses: list[int | None]) -> bool:
    verdicts = [agrees(frame, at, library) for frame, at in zip(frames, addresses, strict=True) if not frame.file]
    return verdicts.count(False) > verdicts.count(True)


def _name(frame: Frame, address: int, is_return_address: bool, library: Library) -> None:
    frame.elf_address = address - is_return_address
    if frame.function and frame.line:
        return  # The reporter had the debug information too, and has printed inlines as frames of their own.
    locations, state = library.locate(frame.elf_address)
    if locations and locations[-1].function:
        frame.function, frame.file, frame.line = locations[-1]
        frame.inlines, frame.symbols = tuple(locations[:-1]), state
    elif not frame.function:
        frame.symbols = state
        is_code = library.holds_code_at(frame.elf_address)
        frame.symbols_note = f"{library.richest.label} " + (
            "is damaged"
            if state == "unreadable"
            else "has no symbol here; give the unstripped build"
            if is_code
            else "has no code at this address"
        )


def _give_up(crash: Crash, frames: list[Frame], state: SymbolState, why: str, *, warn: bool = True) -> None:
    for frame in frames:
        if not frame.function:
            frame.symbols, frame.symbols_note = state, why
    if warn and state == "unreadable":
        crash.warn("unreadable-binary", why)
    elif warn:
        crash.warn(
            "build-id-mismatch" if state == "build-id-mismatch" else "no-matching-binary", f"{frames[0].module}: {why}"
        )
