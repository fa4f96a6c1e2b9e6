"""Finds the fault that began it all. The signal that a process dies of is often only its crash handler's last act."""

from dataclasses import replace

from crashtriage.dumps.address_space import AddressSpace
from crashtriage.dumps.memory import PAGE
from crashtriage.dumps.process import StoppedProcess
from crashtriage.dumps.unwinding.calls import is_at_system_call
from crashtriage.dumps.unwinding.signal_frames import SignalFrame, SignalFrames
from crashtriage.model import Signal
from crashtriage.model.registers import Registers

_MEMORY_FAULTS = ("SIGSEGV", "SIGBUS")
FAULTS = (*_MEMORY_FAULTS, "SIGILL", "SIGFPE", "SIGTRAP", "SIGSYS")
_PAGE_FAULT = 14
_X86_TRAPS = {
    0: Signal("SIGFPE", "FPE_INTDIV"), 6: Signal("SIGILL", "ILL_ILLOPN"), 13: Signal("SIGSEGV", "SI_KERNEL", 0),
    _PAGE_FAULT: Signal("SIGSEGV"),
}  # fmt: skip
# The processor sets it in the flags that it saves for a fault, and not in those for a timer or a system call.
_RESUME_FLAG = 1 << 16


class FaultFinder:
    def __init__(self, process: StoppedProcess, space: AddressSpace, signal_frames: SignalFrames) -> None:
        self._process = process
        self._last = process.crash.signal
        self._space = space
        self._signal_frames = signal_frames

    def fault_in(self, frame: SignalFrame) -> Signal | None:
        """The fault that a handler was called for. None if it was called for another signal, or that is not known."""
        pc = frame.registers[self._space.registers.pc]
        if known := self._as_watched(frame.registers) or self._as_stated(frame, pc):
            return known
        if is_at_system_call(self._space, pc):
            return None
        signal = self._by_address(frame) if frame.trap is None else self._by_trap(frame)
        if not signal:
            return None
        if signal.name not in _MEMORY_FAULTS:
            return replace(signal, fault_address=pc)
        # qemu leaves the address 0 on 32-bit ARM, so there only the instruction can tell.
        if signal.code or (frame.trap is None and not frame.address):
            return replace(signal)
        return replace(signal, code=self._code_for(signal.name, frame), fault_address=frame.address)

    def fault_at(self, registers: Registers) -> Signal | None:
        """For a thread that is in no handler: the fault that one has just returned from.

        A handler runs with its own signal blocked. If it raises that again, the signal comes only after its return.
        """
        if known := self._as_watched(registers):
            return known
        if not self._last.was_sent or not self._may_be_raised_again:
            return None
        pc, sp = registers[self._space.registers.pc], registers[self._space.registers.sp]
        faults = (self.fault_in(frame) for frame in self._signal_frames.left_behind(pc, sp))
        # A handler on a stack of its own has left nothing here. The instruction will give the address.
        # Unlike raise(), kill() can interrupt any thread anywhere.
        has_faulted = self._last.code == "SI_TKILL" and is_at_system_call(self._space, pc) is False
        return next(filter(None, faults), Signal(self._last.name) if has_faulted else None)

    @property
    def _may_be_raised_again(self) -> bool:
        if self._last.name not in FAULTS or self._process.was_signalled_from_outside:
            return False
        if self._last.code:
            return self._last.was_sent
        # qemu does not record whether a signal was sent.
        return bool(is_at_system_call(self._space, self._process.threads[0].registers[self._space.registers.pc]))

    def _as_watched(self, registers: Registers) -> Signal | None:
        fault, file = self._process.handled_fault, self._space.registers
        return fault.signal if fault and (fault.pc, fault.sp) == (registers[file.pc], registers[file.sp]) else None

    def _as_stated(self, frame: SignalFrame, pc: int) -> Signal | None:
        """The siginfo counts only if it agrees with the rest of the frame."""
        stated = frame.stated
        if not stated or stated.name not in FAULTS or not stated.code or stated.was_sent:
            return None
        address = self._space.untagged(stated.fault_address or 0)
        if stated.code == "SI_KERNEL":
            return stated if frame.trap and not address else None
        if stated.name in _MEMORY_FAULTS:
            agrees = self._space.untagged(frame.address) in (0, address)
            return stated if agrees and self._is_current(frame, address) else None
        return stated if address == pc else None

    def _is_current(self, frame: SignalFrame, address: int) -> bool:
        """A fault that the program has survived leaves its traces where the frame of a later signal lies."""
        if frame.trap is not None:
            return bool(frame.registers["eflags"] & _RESUME_FLAG)
        values = map(self._space.untagged, frame.registers.values())
        return self._may_be_raised_again or any(abs(address - value) < PAGE for value in values)

    def _by_address(self, frame: SignalFrame) -> Signal | None:
        """On ARM and under qemu, the frame tells at most the address of the thread's last bad access."""
        if self._may_be_raised_again:
            return Signal(self._last.name)
        address = self._space.untagged(frame.address)
        is_refused = address and not self._space.mapping_at(address) and self._is_current(frame, address)
        return Signal("SIGSEGV") if is_refused and self._last.is_abort else None

    def _by_trap(self, frame: SignalFrame) -> Signal | None:
        signal = _X86_TRAPS.get(frame.trap or 0)
        if frame.trap == _PAGE_FAULT and self._last.name == "SIGBUS":
            signal = Signal("SIGBUS")
        is_raised_again = signal and frame.trap and signal.name == self._last.name and self._may_be_raised_again
        return signal if frame.registers["eflags"] & _RESUME_FLAG or is_raised_again else None

    def _code_for(self, name: str, frame: SignalFrame) -> str | None:
        """The code that the kernel must have given."""
        if name == "SIGBUS":
            return "BUS_ADRERR" if frame.trap == _PAGE_FAULT else None
        if not self._space.mappings:
            return None
        return "SEGV_ACCERR" if self._space.mapping_at(self._space.untagged(frame.address)) else "SEGV_MAPERR"
