"""One library, as it looks to one CPU."""

from functools import cached_property

from crashtriage.gate.guards.checks import Checks, PackageChecks
from crashtriage.gate.guards.dispatch import Dispatch
from crashtriage.gate.lacking import COMMON_SHARE, Lacking
from crashtriage.gate.library import Library
from crashtriage.model import Cpu

_LEAST_FUNCTIONS_THROUGHOUT = 5


class Subject:
    """The guards are worked out only for a library that has, or calls, something that the CPU lacks."""

    def __init__(self, library: Library, cpu: Cpu, package_checks: PackageChecks) -> None:
        self.library = library
        self.lacking = Lacking(library, cpu)
        self._package_checks = package_checks
        # The build that is loaded in its place on this CPU, if it is one of several.
        self.baseline_sibling: Library | None = None
        self.is_built_throughout = False

    def note_start(self, *, runs_lacking: bool) -> None:
        """Tells it whether its start can run what the CPU lacks. Only then can `is_built_throughout` be settled."""
        lacking = self.lacking
        is_common = any(count >= _LEAST_FUNCTIONS_THROUGHOUT for _, count in lacking.commonest)
        if is_common and lacking.share >= COMMON_SHARE:
            # A library of kernels has as many newer functions, but asks about the CPU first, and keeps them together.
            never_asks = not self.checks.asks and not self.library.calls.resolvers
            self.is_built_throughout = runs_lacking or never_asks or lacking.is_everywhere
            self.dispatch.may_have_kernels &= not self.is_built_throughout

    @cached_property
    def checks(self) -> Checks:
        return self._package_checks.of(self.library, is_brief=self.lacking.is_everywhere)

    @cached_property
    def dispatch(self) -> Dispatch:
        return Dispatch(self.library, self.lacking, self.checks)
