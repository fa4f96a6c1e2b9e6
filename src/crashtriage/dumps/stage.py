"""The stage that makes a crash of a stopped process: it unwinds the threads, and reads what the memory tells."""

import re
from collections import deque
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from crashtriage import limits, signals
from crashtriage.dumps.address_space import AddressSpace, ImageOf
from crashtriage.dumps.contents.abort_message import abort_message
from crashtriage.dumps.contents.exception import type_in_flight
from crashtriage.dumps.contents.locks import waits_of
from crashtriage.dumps.first_fault import FaultFinder
from crashtriage.dumps.process import StoppedProcess
from crashtriage.dumps.unwinding.walker import Unwound, Walker
from crashtriage.model import Code, Crash, Frame, Signal, Stack
from crashtriage.model.frames import Thread, cycle_among
from crashtriage.reports.formats.frames import set_module

_CODE_BYTES = 64
# No address has seven bytes.
_TEXT = rb"[ -~]{7}[ -~\0]"
# What each thread is given even when a deep stack has used up the process's allowance.
_FEWEST_FRAMES = 16
# A frame that is kept has to be named and shown, and so counts as this many more.
_COST_OF_KEEPING = 4


class _Walked(NamedTuple):
    """`unwound` matches the thread's frames."""

    thread: Thread
    unwound: list[Unwound]


def examine(process: StoppedProcess, image_of: ImageOf) -> Crash:
    """The crash, with frames that have no names yet. It keeps no hold on the process's memory."""
    crash = process.crash
    space = AddressSpace(crash, image_of)
    # Windows on x86-64 points its frame pointer into the middle of a frame.
    has_frame_pointers = (crash.facts.platform, crash.arch) != ("windows", "x86_64")
    walker = Walker(space, process.entry, has_frame_pointers=has_frame_pointers)
    walked = _walk_all(process, space, walker)
    threads = [each.thread for each in walked]
    if crash.signal.name not in signals.DUMPING:
        crash.signal = Signal()
    crash.facts.is_from_memory, crash.facts.thread_count = True, len(threads)
    crash.facts.waits = waits_of(space, [_as_interrupted(each) for each in walked])
    thread = _settle_fault(process, FaultFinder(process, space, walker.signal_frames), walked)
    if not thread:
        thread = _hanging_thread(process, threads)
    crash.process.tid, crash.process.thread = thread.tid, thread.name
    crash.frames, crash.frames_omitted = thread.frames, thread.frames_omitted
    crash.registers = crash.registers or thread.registers
    crash.other_threads = [other for other in threads if other is not thread]
    crash.stacks += [Stack("thread", other.frames) for other in crash.other_threads]
    _note_the_top(crash, space, next(each.unwound for each in walked if each.thread is thread))
    _read_memory(process, space, thread)
    crash.memory = None
    return crash


def drop_text_from_registers(crash: Crash) -> None:
    """A string function leaves pieces of its text in registers. Only one that the fault is about is kept."""
    needed = (crash.access.base if crash.access else None, "pc", "rip")
    crash.registers = {
        name: value
        for name, value in crash.registers.items()
        if name in needed or not re.fullmatch(_TEXT, value.to_bytes(8, "little"))
    }


def _walk_all(process: StoppedProcess, space: AddressSpace, walker: Walker) -> list[_Walked]:
    crash, allowance, walked = process.crash, limits.UNWOUND_FRAMES, []
    if len(process.threads) > limits.DUMP_THREADS:
        crash.warn("threads-omitted", f"only the first {limits.DUMP_THREADS:,} threads are read")
    half = limits.STACK_FRAMES // 2
    for thread in process.threads[: limits.DUMP_THREADS]:
        most = max(allowance, _FEWEST_FRAMES)
        numbered = enumerate(islice(walker.walk(thread.registers), most))
        kept = [*islice(numbered, half), *deque(numbered, maxlen=half)]
        depth = kept[-1][0] + 1
        thread.frames = [_frame(space, number, unwound) for number, unwound in kept]
        thread.frames_omitted = depth - len(kept)
        walked.append(_Walked(thread, [unwound for _, unwound in kept]))
        allowance -= depth + _COST_OF_KEEPING * len(kept)
        if depth == most:
            crash.warn("frames-omitted", "the stacks are too deep to be followed to their ends")
    return walked


def _frame(space: AddressSpace, number: int, unwound: Unwound) -> Frame:
    pointer = unwound.registers[space.registers.pc]
    # Where a jump has gone astray, every bit of its target is a clue.
    pc = space.code_address(pointer)
    pc = pc if space.place_of(pc) or space.may_be_code(pc) else pointer
    frame = Frame(number, pc, trust=unwound.trust, is_trampoline=unwound.signal_frame is not None)
    if place := space.place_of(pc):
        set_module(frame, place.module.path)
        frame.build_id, frame.offset = place.module.build_id, place.address
    elif mapping := space.mapping_at(pc):
        frame.path = mapping.name or None
    return frame


def _as_interrupted(walked: _Walked) -> Thread:
    """The thread without the handlers that run on top of it. A watchdog's handler leaves the wait under it as it is."""
    thread, unwound = walked
    index = max((index for index, frame in enumerate(unwound) if frame.trust == "context"), default=0)
    return replace(thread, frames=thread.frames[index:], registers=unwound[index].registers)


def _settle_fault(process: StoppedProcess, finder: FaultFinder, walked: list[_Walked]) -> Thread | None:
    """Sets the signal, the registers and the frame of the first fault, and gives the thread that took it.

    None if no thread has died by its own doing.
    """
    crash, first = process.crash, walked[0].thread
    is_own_fault = crash.signal.name and crash.signal.code and not crash.signal.was_sent
    # A handler's kill() may come to any thread, and a dump may be taken while the handler waits for that.
    for thread, unwound in walked[:1] if is_own_fault else walked:
        for index in reversed(range(len(unwound) - 1)):
            signal_frame = unwound[index].signal_frame
            if signal_frame and (fault := finder.fault_in(signal_frame)):
                crash.signal, crash.registers, crash.faulting_index = fault, signal_frame.registers, index + 1
                return thread
    if fault := finder.fault_at(first.registers):
        crash.signal = fault
    elif process.was_signalled_from_outside or not (crash.signal.name or crash.statements):
        return None
    if not crash.signal.is_abort and not crash.signal.was_sent:
        crash.faulting_index = 0
    return first


def _hanging_thread(process: StoppedProcess, threads: list[Thread]) -> Thread:
    """A signal from outside comes to any thread, so one that is in a deadlock has more to tell."""
    facts = process.crash.facts
    facts.snapshot = facts.snapshot or "requested"
    stuck = [wait.tid for wait in cycle_among(facts.waits) if wait.kind != "join"]
    stuck += [wait.tid for wait in facts.waits if not wait.is_holder_alive]
    return next((thread for thread in threads if thread.tid in stuck[:1]), threads[0])


def _note_the_top(crash: Crash, space: AddressSpace, unwound: list[Unwound]) -> None:
    top, *callers = unwound[crash.faulting_index or 0 :]
    sp, pc = top.registers[space.registers.sp], space.code_address(top.registers[space.registers.pc])
    if callers and callers[0].trust == "cfi":
        crash.facts.frame_bytes = callers[0].registers[space.registers.sp] - sp
    if not callers and not space.memory.read(sp, 1):
        crash.warn("stack-missing", "the dump does not hold the stack of this thread, so its callers are not known")
    # qemu records no fault address, but a pc that is in no mapping must be it.
    is_lost = crash.signal == Signal("SIGSEGV") and space.mappings and not space.mapping_at(pc)
    if is_lost and crash.faulting_index is not None:
        crash.signal.fault_address = crash.pc


def _read_memory(process: StoppedProcess, space: AddressSpace, thread: Thread) -> None:
    crash, pc = process.crash, space.code_address(process.crash.pc or 0)
    # Bytes that are no code are the program's data, and must not be shown as an instruction.
    has_run = crash.signal.name == "SIGILL" or (not space.mappings and crash.signal.fault_address != crash.pc)
    if (has_run or space.may_be_code(pc)) and (code := space.memory.read(pc, _CODE_BYTES)):
        before = space.memory.read(pc - _CODE_BYTES, _CODE_BYTES) if space.may_be_code(pc - _CODE_BYTES) else b""
        before = before if len(before) == _CODE_BYTES else b""
        crash.code = Code(before + code, len(before), None)
    if crash.signal.is_abort and not crash.message:
        if message := abort_message(space, process.entry):
            crash.add_message(message)
        elif name := type_in_flight(space, thread):
            # These are the words that the runtime has printed, so the same rules serve both.
            crash.add_message(f"terminate called after throwing an instance of '{name}'")
