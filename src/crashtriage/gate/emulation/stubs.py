"""Stands in for everything that a package imports from outside itself."""

from collections.abc import Callable

from crashtriage.gate.emulation.machine import STUBS, STUBS_BYTES, Machine, Stop

# Gives the result; or None where it has sent the program elsewhere.
Stub = Callable[[], int | None]

# An import may be a variable, so each gets this many zeros. None of them is ever run.
_ROOM_BYTES = 512


class Stubs:
    """A name that no stub is given for does nothing, and returns 0."""

    TLS_DESCRIPTOR = "<tls descriptor>"

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._by_name: dict[str, Stub] = {}
        self._families: list[Callable[[str], Stub | None]] = []
        self._addresses: dict[str, int] = {}
        self._by_address: dict[int, Stub | None] = {}
        # Of each function that a stub has called and that has not returned: the stub's stack pointer and caller.
        self._waiting: list[tuple[int, int]] = []
        self.add({"<called back>": self._after_call})

    def add(self, by_names: dict[str, Stub]) -> None:
        """Each key is one name, or several with spaces between them."""
        for names, stub in by_names.items():
            self._by_name |= dict.fromkeys([names] if names.startswith("<") else names.split(), stub)

    def add_family(self, stub_for: Callable[[str], Stub | None]) -> None:
        """For names that are told by a pattern."""
        self._families.append(stub_for)

    def is_ours(self, name: str) -> bool:
        """A package may bring its own C library, which would not work without its loader."""
        return name in self._by_name

    def address_of(self, name: str) -> int:
        if name not in self._addresses:
            address = STUBS + min(len(self._addresses) * _ROOM_BYTES, STUBS_BYTES - _ROOM_BYTES)
            stubs = (stub_for(name) for stub_for in self._families)
            self._addresses[name] = address
            self._by_address[address] = self._by_name.get(name) or next(filter(None, stubs), None)
        return self._addresses[name]

    def run(self, address: int) -> None:
        """The program has just jumped there."""
        if address not in self._by_address:
            raise Stop
        stub = self._by_address[address]
        if (result := stub() if stub else 0) is not None:
            self._machine.return_with(result)

    def call_back(self, function: int, arguments: list[int]) -> None:
        """For a stub that calls a function of the package, and then returns 0."""
        machine = self._machine
        self._waiting.append((machine.stack_pointer, machine.return_address))
        machine.prepare_call(arguments, self.address_of("<called back>"), machine.stack_pointer - 16)
        machine.jump(function)

    def _after_call(self) -> None:
        if not self._waiting:
            raise Stop
        stack_pointer, return_address = self._waiting.pop()
        machine = self._machine
        machine.set_stack_pointer(stack_pointer + (machine.word if machine.arch.startswith("x86") else 0))
        machine.set_result(0)
        machine.jump(return_address)
