"""Walks a thread's stack, by the surest means that each frame allows."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from crashtriage import limits
from crashtriage.binaries.frame_rules import FrameRule
from crashtriage.dumps.address_space import AddressSpace
from crashtriage.dumps.unwinding import guesses
from crashtriage.dumps.unwinding.calls import calls_function_at, may_be_return_address
from crashtriage.dumps.unwinding.signal_frames import SignalFrame, SignalFrames
from crashtriage.model import Trust
from crashtriage.model.registers import Registers

# These begin a thread. Not every C library says so in its unwind tables.
_OUTERMOST = frozenset("""
    _start _start_c _dl_start_user clone __clone clone3 __clone3 thread_start __start_thread __bionic_clone
    __start_context runtime.goexit runtime.goexit.abi0 RtlUserThreadStart
""".split())  # fmt: skip
_GUESSES = ("frame-pointer", "scan")
_ENTRY_CODE_BYTES = 64
_CANDIDATES_WEIGHED = 8
_RULES_KEPT = 1 << 14


class Unwound(NamedTuple):
    """A frame. With the trust "context" its pc is exact, and otherwise it is a return address."""

    registers: Registers
    trust: Trust
    # Set for the trampoline that a signal's handler returns to.
    signal_frame: SignalFrame | None = None


class Walker:
    """For the threads of one process. `entry` is where its program began."""

    def __init__(self, space: AddressSpace, entry: int | None, *, has_frame_pointers: bool = True) -> None:
        self._space = space
        self._file = space.registers
        self._entry = entry
        self._scans_left = limits.STACK_SCANS
        self._has_frame_pointers = has_frame_pointers
        self.signal_frames = SignalFrames(space)
        self._rule_at = lru_cache(_RULES_KEPT)(self._look_up_rule)

    def walk(self, registers: Registers) -> Iterator[Unwound]:
        """Innermost first. A damaged stack may never end."""
        frame: Unwound | None = Unwound(registers, "context")
        # Only a signal's frame can lead back down the stack, and so round in a circle.
        passed_signals: set[int] = set()
        while frame:
            sp = frame.registers[self._file.sp]
            found = self.signal_frames.at(self._pc(frame.registers), sp, is_exact=frame.trust not in _GUESSES)
            if found and sp not in passed_signals:
                passed_signals.add(sp)
                yield frame._replace(signal_frame=found)
                frame = Unwound(found.registers, "context")
            else:
                yield frame
                frame = self._caller(frame)

    def _pc(self, registers: Registers) -> int:
        return self._space.code_address(registers[self._file.pc])

    def _look_up_rule(self, address: int) -> FrameRule | None:
        place = self._space.place_of(address)
        return place.image.frame_rule(place.address) if place and place.image else None

    def _caller(self, frame: Unwound) -> Unwound | None:
        space, registers = self._space, frame.registers
        # A call can be the last instruction of its function, so the address behind it may be another function's.
        address = self._pc(registers) - (0 if frame.trust == "context" else 1)
        # AArch64's compilers put a frame's record at either end of it, so a guess tells no stack pointer for a rule.
        lacks_stack_pointer = frame.trust in _GUESSES and space.arch == "arm64"
        if lacks_stack_pointer and (chained := guesses.by_frame_pointer(space, registers)):
            return Unwound(chained, "frame-pointer")
        rule = self._rule_at(address)
        if rule and (caller := self._by_rule(rule, registers)):
            # dump_syms gives even the outermost function a return address.
            if not caller[self._file.pc] or (not space.may_be_code(self._pc(caller)) and self._is_outermost(address)):
                return None
            if rule.is_signal_frame:
                return Unwound(caller, "context")
            if self._is_above(caller, frame) and (self._is_sure_of_rule(frame) or self._is_plausible(caller)):
                return Unwound(caller, "cfi")
        # Only on ARM does a null frame pointer end the chain. x86 code may use that register for anything.
        has_ended = self._file.link and frame.trust == "frame-pointer" and registers.get(self._file.frame_pointer) == 0
        return None if has_ended or self._is_outermost(address) else self._guessed(frame, address)

    def _is_sure_of_rule(self, frame: Unwound) -> bool:
        """Then even a return address that is no code is believed, as the sign of a stack that was overwritten.

        ARM's own table is wrong inside a prologue, and those of 32-bit Windows tell only where to begin a search.
        """
        return frame.trust in {"x86": (), "arm": ("cfi",)}.get(self._space.arch, ("cfi", "context"))

    def _by_rule(self, rule: FrameRule, registers: Registers) -> Registers | None:
        try:
            changed = rule.caller(registers, self._space.memory.word_at)
        except (LookupError, ValueError):
            return None
        caller = registers | changed
        if self._file.link not in changed:
            caller.pop(self._file.link or "", None)
        caller[self._file.sp] %= 1 << 8 * self._file.word_size
        return caller

    def _is_above(self, caller: Registers, frame: Unwound) -> bool:
        """A stack grows down. Only a function that has called no other can have left it untouched."""
        growth = caller[self._file.sp] - frame.registers[self._file.sp]
        return growth > 0 or (growth == 0 and frame.trust == "context")

    def _is_outermost(self, address: int) -> bool:
        is_at_entry = self._entry is not None and 0 <= address - self._entry < _ENTRY_CODE_BYTES
        symbol = self._space.symbol_at(address)
        return symbol in _OUTERMOST or (is_at_entry and not symbol)

    def _is_plausible(self, caller: Registers) -> bool:
        """It returns behind a call, or to a trampoline."""
        pointer, sp = caller[self._file.pc], caller[self._file.sp]
        return may_be_return_address(self._space, pointer) or bool(self.signal_frames.at(self._pc(caller), sp))

    def _guessed(self, frame: Unwound, address: int) -> Unwound | None:
        space, registers = self._space, frame.registers
        chained = guesses.by_frame_pointer(space, registers) if self._has_frame_pointers else None
        if frame.trust == "context" and (caller := guesses.just_called(space, registers)):
            if not space.may_be_code(address):
                return Unwound(caller, "link")
            if not self._is_stale_link(caller, chained, address):
                return Unwound(caller, "link" if self._file.link and space.symbol_at(address) else "scan")
        if not chained:
            return next((Unwound(caller, "scan") for caller in self._scanned(registers, address)), None)
        if skipped := self._skipped_by(chained, registers, address):
            return Unwound(skipped, "scan")
        return Unwound(chained, "frame-pointer")

    def _scan(self, registers: Registers) -> Iterator[Registers]:
        """It costs some fifty times what a rule does, so a process gets only so many."""
        self._scans_left -= 1
        return guesses.by_scanning(self._space, registers) if self._scans_left >= 0 else iter(())

    def _scanned(self, registers: Registers, address: int) -> list[Registers]:
        """The likeliest first: those that call this very function, and last those that call another."""
        found = filter(self._leads_on, self._scan(registers))

        def rank(caller: Registers) -> int:
            return (True, None, False).index(calls_function_at(self._space, caller[self._file.pc], address))

        return sorted(islice(found, _CANDIDATES_WEIGHED), key=rank)

    def _skipped_by(self, chained: Registers, registers: Registers, address: int) -> Registers | None:
        """A caller that the frame pointer leads past, since that is an outer function's. AArch64 always keeps one."""
        space, file, place = self._space, self._file, self._space.place_of(address)
        if not place or space.arch == "arm64":
            return None
        for caller in self._scan(registers):
            if caller[file.sp] >= chained[file.sp]:
                break
            owner, is_its_call = space.place_of(self._pc(caller)), calls_function_at(space, caller[file.pc], address)
            # A library that we lack shows neither whether it keeps a frame pointer, nor who has called it.
            may_be_its_call = is_its_call is None and not place.image and owner and owner.image
            if (is_its_call or may_be_its_call) and self._leads_on(caller):
                frame_pointers = {name: registers[name] for name in chained if name not in (file.pc, file.sp)}
                return caller | frame_pointers
        return None

    def _is_stale_link(self, caller: Registers, chained: Registers | None, address: int) -> bool:
        """The function has saved its return address already, or the link register is left from a call of its own."""
        symbol = self._space.symbol_at(address)
        is_saved = chained is not None and self._pc(chained) == self._pc(caller)
        return is_saved or (bool(symbol) and symbol == self._space.symbol_at(self._pc(caller) - 1))

    def _leads_on(self, caller: Registers) -> bool:
        """A return address that an earlier call has left is seldom a whole frame below another."""
        rule = self._rule_at(self._pc(caller) - 1)
        # On the others, the word's place does not give the stack pointer as exactly as a rule needs it.
        outer = self._by_rule(rule, caller) if rule and self._space.arch in ("x86_64", "arm") else None
        return not outer or not outer[self._file.pc] or self._is_plausible(outer)
