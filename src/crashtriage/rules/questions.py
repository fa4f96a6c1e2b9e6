"""Questions that several rules ask about a crash."""

from collections.abc import Iterable

from crashtriage.model import Crash, Frame
from crashtriage.rules.frame_kinds import all_listed

NULL_PAGE = 4096
# Linux maps nothing below vm.mmap_min_addr, which is 32 or 64 KB.
NEVER_MAPPED = 1 << 16


def frames_above_blame(crash: Crash) -> list[Frame]:
    """The frames that only carried out the death, such as abort(). What a signal's handler did later is left out.

    So is a frame that was found by scanning, which may be left from a call that has long returned.
    """
    return [frame for frame in _above_own_code(crash) if not frame.is_in_handler and frame.trust != "scan"]


def _above_own_code(crash: Crash) -> list[Frame]:
    """All the frames, if none is the program's own."""
    blamed = crash.blamed_frame
    return crash.frames[: crash.blame] if blamed and not blamed.is_runtime else crash.frames


def frame_among(frames: list[Frame], *kinds: str) -> Frame | None:
    """The first whose function is in one of these lists of frames.toml."""
    return next(all_listed(frames, *kinds), None)


def first_own_frame(frames: Iterable[Frame]) -> Frame | None:
    """The first that is not the runtime's."""
    return next((frame for frame in frames if not frame.is_runtime), None)


def frames_outside_handler(crash: Crash) -> list[Frame]:
    return [frame for frame in crash.frames if not frame.is_in_handler]


def freeing_stack(crash: Crash) -> list[Frame]:
    """Where the block was freed. TSan gives that as the earlier of two accesses."""
    earlier = crash.stack("previous-access")
    return crash.stack("freed") or (earlier if frame_among(earlier[:1], "deallocators") else [])


def is_abort(crash: Crash) -> bool:
    """The program ended itself."""
    if crash.signal.name:
        return crash.signal.is_abort
    return frame_among(_above_own_code(crash), "abort") is not None


def is_accidental_fault(crash: Crash) -> bool:
    """Some fatal errors end in a fault on purpose, and so does abort() in a container's first process."""
    return is_fault(crash) and not frame_among(frames_above_blame(crash), "fatal_reporters")


def signal_code(crash: Crash) -> str | None:
    """The signal's code, where it means what it does on Linux. Other systems give SIGBUS's to protection faults."""
    return None if crash.facts.system and crash.signal.name == "SIGBUS" else crash.signal.code


def is_odd_address_on_arm(crash: Crash) -> bool:
    """32-bit ARM is where an ordinary load or store can need an aligned address."""
    address = fault_address(crash)
    return crash.arch == "arm" and address is not None and address % 4 != 0


def is_fault(crash: Crash) -> bool:
    """The CPU refused a memory access, or a checker saw that it would."""
    if crash.signal.name:
        return crash.signal.name in ("SIGSEGV", "SIGBUS") and not is_abort(crash)
    return crash.facts.cpu_exception == "bad-access"


def is_illegal_instruction(crash: Crash) -> bool:
    return crash.signal.name == "SIGILL" or crash.facts.cpu_exception == "bad-instruction"


def is_real_illegal_instruction(crash: Crash) -> bool:
    """Not a library's probe that it catches itself, nor an instruction that only a checker does not know."""
    if not is_illegal_instruction(crash):
        return False
    return not frame_among(crash.frames[:1], "cpu_probes") and not crash.facts.unsimulated_instruction


def is_loading(crash: Crash) -> bool | None:
    """Whether a library was being loaded, or a module set up. None if the report has no stack that would show it."""
    if frame_among(crash.frames, "constructors", "initializers", "loaders", "importers"):
        return True
    if crash.script_frames:
        top = crash.script_frames[0]
        return "importlib" in (top.file or "") or ("ctypes" in (top.file or "") and top.function == "__init__")
    return False if any(frame.function for frame in crash.frames[2:]) else None


def has_opcode(crash: Crash) -> bool:
    """Bytes that are no instruction say something; a debugger's text that we cannot read does not."""
    return crash.instruction is not None and (crash.instruction.kind != "undecoded" or bool(crash.instruction.bytes))


def fault_address(crash: Crash) -> int | None:
    """Without its tag. Where the report gives none, the one that the instruction and the registers give."""
    address = crash.signal.fault_address
    # For a general protection fault x86 has no address, and the kernel puts 0 in its place.
    if address is None or crash.signal.code == "SI_KERNEL":
        address = crash.access.address if crash.access else None
    return None if address is None else crash.untagged(address)


def base_value(crash: Crash) -> int | None:
    """The value of the access's base register; without the registers, the fault address less the offset."""
    access = crash.access
    if not access or not access.base or access.offset is None or access.base in ("rip", "pc"):
        return None
    address = access.address if access.address is not None else fault_address(crash)
    return None if address is None else (address - access.offset) % (1 << crash.pointer_bits)
