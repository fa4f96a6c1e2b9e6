"""Runs single functions in a machine, until each returns, meets an instruction that the CPU lacks, or gets stuck."""

from typing import Any, NamedTuple

import unicorn
from unicorn import x86_const

from crashtriage.gate.emulation import cpu_answers
from crashtriage.gate.emulation.c_library import CLibrary
from crashtriage.gate.emulation.kernel import Kernel
from crashtriage.gate.emulation.loader import Loader
from crashtriage.gate.emulation.machine import NULL_BYTES, PAGE, STACK_TOP, STUBS, STUBS_BYTES, Machine, Stop
from crashtriage.gate.emulation.runtimes import Runtimes
from crashtriage.gate.emulation.stubs import Stubs
from crashtriage.gate.library import Library
from crashtriage.gate.scan.result import ID_REGISTER
from crashtriage.gate.subject import Subject
from crashtriage.model import Cpu

# The budget counts steps and not time, so that every run gives the same result.
_INSTRUCTIONS_OF_A_FUNCTION, _STUB_CALLS_OF_A_FUNCTION, _MOST_RESUMPTIONS = 20_000_000, 50_000, 200
# After this many functions have used up their instructions, or the process its calls, each gets only a little.
_MOST_LONG_FUNCTIONS, _STUB_CALLS_OF_A_PROCESS, _SHARE_AFTER_THAT = 8, 300_000, 100
_SYSTEM_CALL_INTERRUPTS = {"arm64": 2, "arm": 2, "x86": 0x80}
_CPUID_REGISTERS = ("eax", "ebx", "ecx", "edx")


class Ending(NamedTuple):
    has_returned: bool = False
    # The library and the address of the instruction that the CPU lacks.
    fault: tuple[Library, int] | None = None


class Process:
    """The first subject may be a program. Raises Stop or UcError if they cannot be loaded."""

    def __init__(self, machine: Machine, subjects: list[Subject], cpu: Cpu) -> None:
        self._cpu = cpu
        self._subjects = {subject.library: subject for subject in subjects}
        self.machine = machine
        self.kernel, self._stubs = Kernel(machine, cpu), Stubs(machine)
        self._c_library = CLibrary(machine, self.kernel, self._stubs)
        self.runtimes = Runtimes(machine, self._stubs)
        self._stubs.add({"<returned>": self._note_return, "exit _exit _Exit": self._note_return})
        self.loader = Loader(machine, self._stubs)
        self.loader.load(subjects)
        self._has_returned = self._is_stuck = False
        self._trap: int | None = None
        self._calls_left, self._calls_made, self._long_functions = 0, 0, 0
        machine.engine.hook_add(unicorn.UC_HOOK_CODE, self._on_stub, begin=STUBS, end=STUBS + STUBS_BYTES)
        machine.engine.hook_add(unicorn.UC_HOOK_INTR, self._on_interrupt)
        if machine.arch.startswith("x86"):
            machine.engine.hook_add(unicorn.UC_HOOK_INSN, self._on_cpuid, aux1=x86_const.UC_X86_INS_CPUID)
            machine.engine.hook_add(unicorn.UC_HOOK_INSN, self._on_system_call, aux1=x86_const.UC_X86_INS_SYSCALL)
        self._resolve_ifuncs()

    def call(self, address: int, arguments: list[int]) -> Ending:
        self.machine.prepare_call(arguments, self._stubs.address_of("<returned>"), STACK_TOP - 2 * PAGE)
        return self._run(address, is_program=False)

    def start_program(self, address: int, header: int) -> Ending:
        self.machine.set_stack_pointer(self.kernel.first_stack(header))
        return self._run(address, is_program=True)

    def _resolve_ifuncs(self) -> None:
        chosen: dict[int, int | None] = {}
        for place, resolver in self.loader.unresolved:
            if resolver not in chosen:
                has_returned = self.call(resolver, [cpu_answers.hwcaps(self._cpu)[0], 0]).has_returned
                chosen[resolver] = self.machine.result if has_returned else None
            if choice := chosen[resolver]:
                self.machine.write_words(place, choice)

    def _run(self, address: int, *, is_program: bool) -> Ending:
        is_spent = self._long_functions > _MOST_LONG_FUNCTIONS or self._calls_made > _STUB_CALLS_OF_A_PROCESS
        share = _SHARE_AFTER_THAT if is_spent else 1
        self._calls_left = _STUB_CALLS_OF_A_FUNCTION // share
        self._has_returned = self._is_stuck = self.kernel.has_exited = False
        self.kernel.catches_illegal_instruction = self._c_library.has_set_jump = False
        for resumption in range(_MOST_RESUMPTIONS):
            self._run_until_stopped(
                address, _INSTRUCTIONS_OF_A_FUNCTION // (_SHARE_AFTER_THAT if resumption > 8 else share)
            )
            if self._has_returned or self._is_stuck or self._trap is None:
                self._long_functions += not (self._has_returned or self._is_stuck)
                return Ending(self._has_returned or self.kernel.has_exited)
            place = self.loader.library_at(self._trap)
            if place and self._is_lacking(*place):
                # A library that catches the signal is probing. A program may only want to report its own crash.
                is_probe = self.kernel.catches_illegal_instruction and (self._c_library.has_set_jump or not is_program)
                return Ending(fault=None if is_probe else place)
            if (following := self._stand_in(self._trap, place)) is None:
                break
            address = following
        return Ending()

    def _run_until_stopped(self, address: int, most_instructions: int) -> None:
        self._trap = None
        try:
            self.machine.engine.emu_start(address, STUBS + STUBS_BYTES - 4, count=most_instructions)
        except unicorn.UcError as error:
            if error.errno in (unicorn.UC_ERR_INSN_INVALID, unicorn.UC_ERR_FETCH_PROT):
                self._trap = self.machine.pc
            else:
                self._is_stuck = True

    def _is_lacking(self, library: Library, address: int) -> bool:
        found = self._subjects[library].lacking.by_function.get(library.layout.function_at(address).start, {})
        return any(address in addresses for extension, addresses in found.items() if extension != ID_REGISTER)

    def _stand_in(self, address: int, place: tuple[Library, int] | None) -> int | None:
        """Does what Unicorn has stopped at, and gives the address to go on from. None if it cannot be done."""
        machine = self.machine
        if address < NULL_BYTES:
            # A method of an object that a stub has made.
            try:
                machine.return_with(0)
            except unicorn.UcError:
                return None
            return machine.resume_address
        mnemonic, _, operands = (place[0].text_at(place[1]) if place else "").lower().partition(" ")
        if mnemonic == "xgetbv":
            machine.set("eax", cpu_answers.enabled_state(self._cpu))
            machine.set("edx", 0)
            return address + 3
        if mnemonic == "mrs" and machine.arch == "arm64":
            target, _, register = operands.partition(", ")
            machine.set(target, cpu_answers.id_register(self._cpu, register))
            return address + 4
        return None

    def _note_return(self) -> None:
        self._has_returned = True
        self.machine.engine.emu_stop()

    def _give_up(self) -> None:
        self._is_stuck = True
        self.machine.engine.emu_stop()

    def _on_stub(self, engine: Any, address: int, size: int, _: object) -> None:
        self._calls_left -= 1
        self._calls_made += 1
        try:
            if self._calls_left < 0:
                raise Stop
            self._stubs.run(address)
        except (Stop, unicorn.UcError):
            self._give_up()

    def _on_interrupt(self, engine: Any, number: int, _: object) -> None:
        if number == _SYSTEM_CALL_INTERRUPTS.get(self.machine.arch):
            self._on_system_call(engine, None)
            return
        # After int3, the pc is behind it.
        self._trap = self.machine.pc - (self.machine.arch.startswith("x86") and number == 3)
        engine.emu_stop()

    def _on_system_call(self, engine: Any, _: object) -> None:
        self._calls_left -= 1
        try:
            if self._calls_left < 0:
                raise Stop
            self.machine.set_result(self.kernel.system_call(*self.machine.system_call()))
        except (Stop, unicorn.UcError):
            self._give_up()

    def _on_cpuid(self, engine: Any, _: object) -> int:
        leaf, subleaf = self.machine.get("eax"), self.machine.get("ecx")
        for register in _CPUID_REGISTERS:
            # The wide register, so that its upper half is cleared as the instruction does.
            wide = f"r{register[1:]}" if self.machine.word == 8 else register
            self.machine.set(wide, cpu_answers.cpuid(self._cpu, leaf, subleaf, register))
        return 1  # Tells Unicorn that it is done.
