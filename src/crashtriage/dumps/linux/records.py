"""The kernel's records of a thread, a signal and a process, which a core and ptrace share (asm/user.h, siginfo.h)."""

import struct
from typing import NamedTuple

from crashtriage import signals
from crashtriage.integers import words_in
from crashtriage.isa.hwcaps import HWCAP_WORDS
from crashtriage.model import Crash, Line, Signal
from crashtriage.model.instructions import UNNAMED_CPU
from crashtriage.model.registers import REGISTER_FILES, Registers, numbered

# The entries of the auxiliary vector.
AT_PHDR, AT_BASE, AT_ENTRY, AT_HWCAP, AT_HWCAP2, AT_EXECFN, AT_VDSO = 3, 7, 9, 16, 26, 31, 33
AuxiliaryVector = dict[int, int]

# A dash stands for a word that is not kept.
REGISTER_ORDERS = {
    "x86_64": "r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi - rip - eflags rsp - - - - - - -".split(),
    "x86": "ebx ecx edx esi edi ebp eax - - - - - eip - eflags esp -".split(),
    "arm64": [*numbered("x", 0, 30), "sp", "pc", "pstate"],
    "arm": [*numbered("r", 0, 12), "sp", "lr", "pc", "cpsr", "-"],
}
SIGINFO_BYTES = 128


class SignalInfo(NamedTuple):
    signal: Signal
    # The process that sent it.
    sender: int | None = None
    # The system call that seccomp refused.
    refused_call: int | None = None

    def describe_in(self, crash: Crash) -> None:
        crash.signal = self.signal
        if self.refused_call is not None:
            words = f"seccomp prevented call to disallowed {crash.arch} system call {self.refused_call}"
            crash.statements.append(Line(None, f"Cause: {words}"))


def registers_in(data: bytes, arch: str, order: list[str] | None = None) -> Registers:
    """Raises ValueError if the record is too short. The default order is that of a core and of ptrace."""
    order = order or REGISTER_ORDERS[arch]
    values = words_in(data, REGISTER_FILES[arch].word_size)[: len(order)]
    return {name: value for name, value in zip(order, values, strict=True) if name != "-"}


def signal_in(siginfo: bytes, arch: str) -> SignalInfo:
    word_size = REGISTER_FILES[arch].word_size
    start = 16 if word_size == 8 else 12
    number, _, code = struct.unpack_from("<iii", siginfo)
    name, detail = signals.name_of(number), siginfo[start:]
    address = int.from_bytes(detail[:word_size], "little") if code > 0 else None
    signal = signals.signal_at(None, name, signals.code_name(name, code), address)
    sender = int.from_bytes(detail[:4], "little") if signal.was_sent else None
    call = int.from_bytes(detail[word_size : word_size + 4], "little") if signal.code == "SYS_SECCOMP" else None
    return SignalInfo(signal, sender, call)


def auxiliary_vector_in(data: bytes, arch: str) -> AuxiliaryVector:
    words = words_in(data, REGISTER_FILES[arch].word_size)
    return dict(zip(words[::2], words[1::2], strict=False))


def cpu_listing(auxiliary: AuxiliaryVector, arch: str) -> list[Line]:
    """What /proc/cpuinfo would have said. Only on ARM does the kernel hand that to each process."""
    if arch not in HWCAP_WORDS or not auxiliary.get(AT_HWCAP):
        return []
    masks = zip((AT_HWCAP, AT_HWCAP2), HWCAP_WORDS[arch], strict=True)
    flags = [flag for key, words in masks for bit, flag in enumerate(words.split()) if auxiliary.get(key, 0) >> bit & 1]
    # The last line shows that the list was not cut short.
    return [
        Line(None, text) for text in (f"model name: {UNNAMED_CPU}", f"Features: {' '.join(flags)}", "CPU implementer:")
    ]
