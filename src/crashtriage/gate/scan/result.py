"""What a scan finds."""

from array import array
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from sys import intern

from crashtriage.isa.decoder import Needs

# Stands among the extensions for a read of an AArch64 ID register, which needs a kernel that emulates it.
ID_REGISTER = "id-register"

# Takes the share of the work that is done.
Progress = Callable[[float], None]


def _addresses() -> "array[int]":
    return array("q")


@dataclass(slots=True)
class Scan:
    """All in the order of the addresses. A large library has millions of each, so they are kept as columns."""

    # The instructions that are beyond the baseline, and for each its `needs_text`.
    addresses: "array[int]" = field(default_factory=_addresses)
    needs: list[str] = field(default_factory=list)
    # The calls and the long jumps, and for each its target. For one through the GOT, that is the slot.
    branch_sites: "array[int]" = field(default_factory=_addresses)
    branch_targets: "array[int]" = field(default_factory=_addresses)
    # The targets of the calls alone, which show where functions begin.
    called: set[int] = field(default_factory=set)
    # The instructions that ask the CPU what it has.
    cpu_queries: list[int] = field(default_factory=list)
    # What lies among the code but does not decode as code.
    unread_bytes: int = 0

    def add_instruction(self, address: int, needs: Needs) -> None:
        self.addresses.append(address)
        self.needs.append(needs_text(needs))

    def add_branch(self, site: int, target: int, *, is_call: bool) -> None:
        if is_call:
            self.called.add(target)
        self.branch_sites.append(site)
        self.branch_targets.append(target)

    def add_branches(self, branches: list[tuple[int, int]]) -> None:
        """Each is a site and a target, anywhere among the others."""
        sites, targets = _addresses(), _addresses()
        done = 0
        for site, target in sorted(branches):
            place = bisect_left(self.branch_sites, site, done)
            sites += self.branch_sites[done:place] + array("q", [site])
            targets += self.branch_targets[done:place] + array("q", [target])
            done = place
        self.branch_sites, self.branch_targets = sites + self.branch_sites[done:], targets + self.branch_targets[done:]

    def extend(self, later: "Scan") -> None:
        self.addresses += later.addresses
        self.needs += later.needs
        self.branch_sites += later.branch_sites
        self.branch_targets += later.branch_targets
        self.called |= later.called
        self.cpu_queries += later.cpu_queries
        self.unread_bytes += later.unread_bytes


def needs_text(needs: Needs) -> str:
    """The extensions, with spaces between them. Unlike a tuple, a string keeps its hash, so it is looked up quickly."""
    return intern(" ".join(needs.extensions))
