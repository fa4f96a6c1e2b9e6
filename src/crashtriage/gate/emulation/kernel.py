"""The few system calls that a program makes before it does any work. None is passed on to the host."""

from crashtriage.gate.emulation import cpu_answers
from crashtriage.gate.emulation.machine import PAGE, STACK_TOP, Machine, Stop
from crashtriage.integers import align_down
from crashtriage.model import Cpu

_NUMBERS = {
    "x86_64": "mmap=9 mprotect=10 munmap=11 brk=12 sigaction=13 sigprocmask=14 madvise=28 exit=60 sigaltstack=131 "
    "arch_prctl=158 exit=231 getrandom=318",
    "arm64": "exit=93 exit=94 sigaltstack=132 sigaction=134 sigprocmask=135 brk=214 munmap=215 mmap=222 mprotect=226 "
    "madvise=233 getrandom=278",
    "arm": "exit=1 brk=45 munmap=91 mprotect=125 sigaction=174 sigprocmask=175 mmap=192 exit=248 set_tls=983045",
    "x86": "exit=1 brk=45 munmap=91 mprotect=125 sigaction=174 sigprocmask=175 mmap=192 exit=252",
}
_ENOMEM, _ENOSYS = 12, 38
_SIGILL, _MAP_FIXED, _ARCH_SET_FS = 4, 0x10, 0x1002
_AT_PHDR, _AT_PHENT, _AT_PHNUM, _AT_PAGESZ, _AT_HWCAP, _AT_RANDOM, _AT_HWCAP2 = 3, 4, 5, 6, 16, 25, 26
_BREAK_BYTES = 64 << 20


class Kernel:
    def __init__(self, machine: Machine, cpu: Cpu) -> None:
        self._machine = machine
        pairs = (pair.split("=") for pair in _NUMBERS[machine.arch].split())
        self._names = {int(number): name for name, number in pairs}
        self._break = self._first_break = machine.allocate(_BREAK_BYTES, PAGE)
        first, second = cpu_answers.hwcaps(cpu)
        self.auxiliary_vector = {
            _AT_PAGESZ: PAGE,
            _AT_HWCAP: first,
            _AT_HWCAP2: second,
            _AT_RANDOM: machine.allocate(16),
        }
        self._program_name = machine.new(b"program")
        # The count, the arguments and the environment, which the auxiliary vector follows.
        arguments = machine.new_words(*self._start_words()[1:])
        self.main_arguments = [1, arguments, arguments + 2 * machine.word]
        self.catches_illegal_instruction = False
        self.has_exited = False

    def first_stack(self, header: int) -> int:
        """The stack pointer at a program's entry point. `header` is where its file begins in memory."""
        machine = self._machine
        # In the ELF header: e_phoff, and e_phentsize, which e_phnum follows.
        table, sizes = (32, 54) if machine.word == 8 else (28, 42)
        self.auxiliary_vector[_AT_PHDR] = header + machine.word_at(header + table)
        self.auxiliary_vector[_AT_PHENT] = int.from_bytes(machine.read(header + sizes, 2), "little")
        self.auxiliary_vector[_AT_PHNUM] = int.from_bytes(machine.read(header + sizes + 2, 2), "little")
        machine.write_words(stack_pointer := align_down(STACK_TOP - PAGE, 16), *self._start_words())
        return stack_pointer

    def system_call(self, number: int, *arguments: int) -> int:
        match self._names.get(number), arguments:
            case "mmap", _:
                address = self.map_memory(*arguments[:4])
                return -_ENOMEM if address < 0 else address
            case "brk", (wanted, *_):
                self._break = wanted if 0 <= wanted - self._first_break < _BREAK_BYTES else self._break
                return self._break
            case ("arch_prctl", (code, pointer, *_)) if code == _ARCH_SET_FS:
                self._machine.set_thread_pointer(pointer)
            case "set_tls", (pointer, *_):
                self._machine.set_thread_pointer(pointer)
            case "sigaction", (signal, action, *_):
                self.set_handler(signal, action)
            case "getrandom", (_, size, *_):
                return size
            case "exit", _:
                self.has_exited = True
                raise Stop
            case None, _:
                return -_ENOSYS
        return 0

    def map_memory(self, wanted: int, size: int, protection: int, flags: int) -> int:
        """-1 if there is no room."""
        return wanted if flags & _MAP_FIXED else self._machine.allocate(size, PAGE) or -1

    def set_handler(self, signal: int, handler: int) -> int:
        self.catches_illegal_instruction |= signal % (1 << 32) == _SIGILL and handler != 0
        return 0

    def _start_words(self) -> list[int]:
        return [1, self._program_name, 0, 0, *(word for pair in self.auxiliary_vector.items() for word in pair), 0, 0]
