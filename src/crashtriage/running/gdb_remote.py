"""Talks to the debugger's stub in qemu-user ("Remote Protocol" in gdb's manual).

Each thread of the guest that takes a signal reads the same socket, so they can steal each other's acknowledgements.
A request is therefore repeated until it has an answer of the right shape.
"""

import re
import socket
import time
from typing import NamedTuple

from crashtriage.dumps.linux import records
from crashtriage.model.registers import Registers, numbered

# The protocol has its own numbers.
_SIGNALS = {
    3: "SIGQUIT",
    4: "SIGILL",
    5: "SIGTRAP",
    6: "SIGABRT",
    8: "SIGFPE",
    10: "SIGBUS",
    11: "SIGSEGV",
    12: "SIGSYS",
}
_SIGCHLD = 20
_REGISTER_ORDERS = {
    "x86_64": [*"rax rbx rcx rdx rsi rdi rbp rsp".split(), *numbered("r", 8, 15), "rip"],
    "x86": "eax ecx edx ebx esp ebp esi edi eip".split(),
    "arm64": [*numbered("x", 0, 30), "sp", "pc"],
    "arm": [*numbered("r", 0, 12), "sp", "lr", "pc"],
}
_packet = re.compile(rb"\$(?P<body>[^$#]*)#..", re.DOTALL)
_stop = re.compile(rb"T(?P<signal>[0-9a-f]{2})thread:(?:p\w+\.)?(?P<tid>[0-9a-f]+);")
_ANSWER_SECONDS = 0.1
_MOST_TRIES = 20


class Stop(NamedTuple):
    tid: int
    number: int

    @property
    def signal(self) -> str | None:
        """None for one that tells of no crash."""
        return _SIGNALS.get(self.number)

    @property
    def is_for_a_child(self) -> bool:
        return self.number == _SIGCHLD


class Remote:
    """Its methods raise EOFError once the stub has gone."""

    def __init__(self, connection: socket.socket, arch: str) -> None:
        self._connection = connection
        self._arch = arch
        self._received = b""
        # The threads that wait for our word.
        self._stops: list[Stop] = []
        self.has_exited = False

    def next_stop(self, deadline: float | None) -> Stop | None:
        """None at the deadline."""
        while not self._stops:
            if self._receive(deadline) is None:
                return None
        return self._stops[0]

    def resume(self, stop: Stop | None = None) -> None:
        """Lets the thread have its signal."""
        self._stops = [other for other in self._stops if other != stop]
        self._send(f"C{stop.number:02x}" if stop else "c")

    def auxiliary_vector(self) -> records.AuxiliaryVector:
        escaped = self._request("qXfer:auxv:read::0,400", rb"(?s)[lm].*")[1:]
        data = re.sub(rb"(?s)\}(.)", lambda escape: bytes([escape[1][0] ^ 0x20]), escaped)
        return records.auxiliary_vector_in(data, self._arch)

    def registers(self, tid: int) -> Registers:
        """Empty for a thread of qemu's own."""
        if self._request(f"Hg{tid:x}", rb"OK|E\w\w") != b"OK":
            return {}
        data = bytes.fromhex(self._request("g", rb"(?:[0-9a-f]{2}){64,}").decode())
        if not data:
            return {}
        registers = records.registers_in(data, self._arch, _REGISTER_ORDERS[self._arch])
        return registers | ({"cpsr": int.from_bytes(data[-4:], "little")} if self._arch == "arm" else {})

    def _request(self, body: str, shape: bytes) -> bytes:
        """Empty if no answer comes."""
        for _ in range(_MOST_TRIES):
            self._send(body)
            deadline = time.monotonic() + _ANSWER_SECONDS
            while (answer := self._receive(deadline)) is not None:
                if re.fullmatch(shape, answer):
                    return answer
        return b""

    def _send(self, body: str) -> None:
        self._write(f"${body}#{sum(body.encode()) % 256:02x}".encode())

    def _write(self, data: bytes) -> None:
        try:
            self._connection.sendall(data)
        except OSError as error:
            raise EOFError from error

    def _receive(self, deadline: float | None) -> bytes | None:
        while not (found := _packet.search(self._received)):
            try:
                self._connection.settimeout(deadline and max(deadline - time.monotonic(), 0.001))
                data = self._connection.recv(1 << 16)
            except TimeoutError:
                return None
            except OSError as error:
                raise EOFError from error
            if not data:
                raise EOFError
            self._received += data
        self._received = self._received[found.end() :]
        self.has_exited |= found["body"][:1] in (b"W", b"X")
        self._write(b"+")
        if (stop := _stop.match(found["body"])) and (
            known := Stop(int(stop["tid"], 16), int(stop["signal"], 16))
        ) not in self._stops:
            self._stops.append(known)
        return found["body"]
