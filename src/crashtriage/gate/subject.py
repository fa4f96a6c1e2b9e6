"""One library, as it looks to one CPU."""

from functools import cached_property

from crashtriage.gate.guards.checks import Checks, PackageChecks
from crashtriage.gate.guards.dispatch import Dispatch
from crashtriage.gate.lacking import Lacking
from crashtriage.gate.library import Library
from crashtriage.model import Cpu


class Subject:
    """The guards are worked out only for a library that has, or calls, something that the CPU lacks."""

    def __init__(self, library: Library, cpu: Cpu, package_checks: PackageChecks) -> None:
        self.library = library
        self.lacking = Lacking(library, cpu)
        self._package_checks = package_checks
        # The build that is loaded in its place on this CPU, if it is one of several.
        self.baseline_sibling: Library | None = None

    @cached_property
    def checks(self) -> Checks:
        return self._package_checks.of(self.library)

    @cached_property
    def dispatch(self) -> Dispatch:
        return Dispatch(self.library, self.lacking, self.checks)
