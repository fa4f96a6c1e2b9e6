"""From the addresses that a report prints to the addresses of the ELF file."""

import re

from crashtriage.binaries.image import Image
from crashtriage.integers import align_down, align_up
from crashtriage.model import Crash, Frame
from crashtriage.names import last_identifier

_PAGE = 4096
_LARGEST_FUNCTION = 1 << 24
_MOST_NAMED_FRAMES = 16
_CODE_NAMES = {"L": 5, "M": 6, "N": 7, "O": 8, "P": 9, "Q": 10}
# AArch64 keeps a tag, and in a saved return address a signature, above the 48 bits that Linux gives a process.
_ARM64_ADDRESS = (1 << 48) - 1
_ARM64_SMALL_ADDRESS = (1 << 39) - 1


def elf_addresses(crash: Crash, frames: list[Frame], image: Image) -> list[int | None]:
    """For frames of one module, where each one's pc is in the file."""
    if all(frame.offset is None for frame in frames):
        base = load_base(crash, frames, image)
        addresses = [
            None if base is None or frame.pc is None else _from_absolute(frame.pc, base, image) for frame in frames
        ]
    else:
        shift = _android_shift(crash, frames, image) if frames[0].offset_base == "android" else 0
        addresses = [_from_offset(frame, shift, image) for frame in frames]
    return [address & ~1 if address and image.arch == "arm" else address for address in addresses]


def agrees(frame: Frame, address: int | None, image: Image) -> bool | None:
    """Whether the file has the function at this address that the report names there."""
    symbol = image.symbol_at(address) if address is not None and frame.function else None
    if not symbol or address is None or not frame.function:
        return None
    if frame.function_offset is not None and abs(address - frame.function_offset - symbol.address) <= 1:
        return True
    return last_identifier(frame.function) in symbol.name


def _from_offset(frame: Frame, shift: int, image: Image) -> int | None:
    code = image.code_segment()
    if frame.offset is None:
        return None
    if frame.offset_base == "file":
        return image.address_of_offset(frame.offset) if image.has_code else frame.offset
    if frame.offset_base == "mapping":
        return frame.offset + align_down(code.address, _PAGE) if code else None
    # An unwinder that knows nothing of pointer authentication leaves the signature in.
    return (frame.offset & _ARM64_SMALL_ADDRESS if image.arch == "arm64" else frame.offset) + shift


def _android_shift(crash: Crash, frames: list[Frame], image: Image) -> int:
    """Before Android 11 a pc counts from the file's or the mapping's start, which lld's layouts make wrong."""
    code = image.code_segment()
    if not code:
        return 0
    first = image.segments[0]
    from_mapping = 0 if code is first else align_down(code.address, _PAGE)
    from_file = code.address - code.offset - (first.address - first.offset) if image.has_code else 0
    version = _android_version(crash.device.os_version)
    in_apk = any(".apk" in (frame.path or "") for frame in frames)
    if version is None or version >= 11:
        stated = 0
    else:
        stated = from_mapping if version <= 8 or (version == 9 and in_apk) else from_file

    def exact_matches(shift: int) -> int:
        """How many frames' `function+offset` then begins at a symbol, give or take a Thumb bit."""
        count = 0
        for frame in frames:
            if frame.function_offset is not None:
                start = (frame.offset or 0) + shift - frame.function_offset
                symbol = image.symbol_at(start + 1)
                if symbol and abs(symbol.address - start) <= 1:
                    count += 1
        return count

    # Custom ROMs keep an old fingerprint and excerpts have none, so the report's own symbols have the last word.
    return max((stated, 0, from_file, from_mapping), key=exact_matches)


def _android_version(release: str | None) -> int | None:
    found = re.match(r"\d{1,3}", release or "")
    return int(found[0]) if found else _CODE_NAMES.get(release or "")


def load_base(crash: Crash, frames: list[Frame], image: Image) -> int | None:
    """What the loader added to the file's addresses, for a report that prints absolute ones."""
    if image.is_fixed:
        return 0
    paths = {frame.path for frame in frames}
    text_address = image.text_address()
    for module in crash.modules:
        if module.path in paths and module.text_start is not None and text_address is not None:
            return module.text_start - text_address
        if module.path in paths and module.start is not None and image.segments:
            return module.start - image.first_address
    return _inferred_base(frames, image)


def _inferred_base(frames: list[Frame], image: Image) -> int | None:
    """A base is a whole number of pages, so each named frame allows only a few. They must have just one in common."""
    named = [(frame.pc, last_identifier(frame.function), frame) for frame in frames if frame.pc and frame.function]
    symbols = image.symbols()
    common: set[int] | None = None
    for pc, identifier, frame in named[:_MOST_NAMED_FRAMES]:
        mangled = f"{len(identifier)}{identifier}"
        bases: set[int] = set()
        for symbol in symbols:
            if symbol.name.partition(".")[0] == identifier or mangled in symbol.name:
                highest = pc - symbol.address
                lowest = highest - min(symbol.size, _LARGEST_FUNCTION)
                bases.update(range(align_up(lowest, _PAGE), highest + 1, _PAGE))
        # A frame with no module may be of another file, and an inlined function has no symbol.
        if bases or (frame.module and not frame.file and any(symbol.name == identifier for symbol in symbols)):
            common = bases if common is None else common & bases
    return common.pop() if common and len(common) == 1 else None


def _from_absolute(pc: int, base: int, image: Image) -> int:
    """The address in the file of an absolute pc, which pointer authentication may have signed."""
    if image.arch == "arm64":
        pc &= _ARM64_ADDRESS if base > _ARM64_SMALL_ADDRESS else _ARM64_SMALL_ADDRESS
    return pc - base
