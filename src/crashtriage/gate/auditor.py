"""Audits the libraries in files, folders and archives."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec

from crashtriage.errors import CrashtriageError, InputError, our_fault
from crashtriage.gate.archived_symbols import check_symbols
from crashtriage.gate.baseline import Baseline
from crashtriage.gate.coverage import coverage_of, coverage_warnings, why_unreadable
from crashtriage.gate.guards.checks import PackageChecks
from crashtriage.gate.instructions import STARTING, InstructionCheck
from crashtriage.gate.library import Library, link
from crashtriage.gate.packages import Member, Package, Source, grouped, open_package, sources_in
from crashtriage.gate.pages import check_pages, page_size_named
from crashtriage.isa.cpus import Machine, machine_named
from crashtriage.isa.tables import OLDEST_CPUS, family_of
from crashtriage.model import Cpu, Notice
from crashtriage.model.audits import Audit, AuditedLibrary, Unchecked
from crashtriage.symbols.local_files import LocalFiles
from crashtriage.workers import Workers

# Of a library's findings that fail, this many get their call path and their source line.
_MOST_EXPLAINED = 20


class Auditor:
    """The options are those of `crashtriage audit`. A mistake in one raises CrashtriageError."""

    def __init__(
        self,
        *,
        cpus: Sequence[str] = (),
        strict: bool = False,
        emulate: bool = False,
        page_size: str | None = None,
        symbols: Sequence[str] = (),
        baseline: str | None = None,
        exclude: Sequence[str] = (),
        workers: Workers | None = None,
    ) -> None:
        if not cpus and (strict or emulate or not (page_size or symbols)):
            raise CrashtriageError("name the oldest CPU to support, as in --cpu cortex-a53 or --cpu x86-64-v2")
        if emulate and not find_spec("unicorn"):
            raise CrashtriageError(
                "--emulate needs Unicorn, which is the extra `emulate`. In a checkout, run pip install '.[emulate]'; "
                "or add it to this environment with pip install unicorn"
            )
        self._cpus = _cpus_named(cpus)
        self._failing = (*STARTING, "no-guard-seen") if strict else STARTING
        self._emulate = emulate
        self._page_size = page_size_named(page_size) if page_size else None
        self._archive = LocalFiles(list(symbols)) if symbols else None
        self._baseline = Baseline(baseline) if baseline else None
        self._exclude = exclude
        self._workers = workers or Workers()

    def audit(self, paths: Sequence[str], progress: Callable[[str], None] = lambda text: None) -> Audit:
        """An input that cannot be audited is listed in `errors`, and costs no other."""
        audit = Audit(list(dict.fromkeys(cpu.name for cpu in self._cpus)))
        sources = sources_in(paths)
        found: list[tuple[Source, AuditedLibrary]] = []
        accounted_for: set[str] = set()
        for group in grouped(sources):
            package, results = self._audit_package(group, progress)
            if any(disk.has_changed() for disk in package.disks):
                # It was rebuilt meanwhile, and the new build is the one that will ship.
                package, results = self._audit_package(group, progress)
            # Code that was not read must not pass for code with no findings.
            failures = {disk.path: disk.failure for disk in package.disks if disk.failure}
            found += [(source, library) for source, library in results if source.path not in failures]
            audit.errors += [InputError(path, failure) for path, failure in failures.items()]
            audit.errors += [error for error in package.errors if error.path.partition("!")[0] not in failures]
            audit.warnings += package.warnings
            accounted_for.update(package.accounted_for, *(each.given for each in group if each.path in failures))
        order = {source.path: index for index, source in enumerate(sources)}
        found.sort(key=lambda pair: order[pair[0].path])
        self._list(audit, [library for _, library in found])
        for path in dict.fromkeys(paths):
            libraries = [library for source, library in found if path in source.given]
            if path not in accounted_for and not any(map(self._was_checked, libraries)):
                audit.errors.append(InputError(path, _why_nothing_was_audited(path, libraries)))
        if self._exclude and not found and not audit.errors:
            audit.warnings.append(Notice("all-excluded", "--exclude has left nothing to audit"))
        audit.warnings += self._archive.notices if self._archive else []
        return audit

    def _was_checked(self, library: AuditedLibrary) -> bool:
        return bool(library.cpus or self._page_size or self._archive)

    def _list(self, audit: Audit, libraries: list[AuditedLibrary]) -> None:
        """A device passes over the ABIs that it does not run. So does the audit, but it says so."""
        audit.libraries = [library for library in libraries if self._was_checked(library)]
        by_arch = defaultdict(list)
        for library in libraries:
            if not library.cpus:
                by_arch[library.arch].append(library.path)
        audit.unchecked = [Unchecked(arch, paths) for arch, paths in by_arch.items()]
        for arch, paths in audit.unchecked if self._cpus else ():
            which = paths[0] if len(paths) == 1 else f"{len(paths)} libraries"
            family = family_of(arch)
            advice = f"add one, such as --cpu {OLDEST_CPUS[family]}" if family else "we cannot decode it"
            text = f"no --cpu runs {arch}, so the instructions of {which} were not checked; {advice}"
            audit.warnings.append(Notice("abi-not-checked", text))

    def _audit_package(
        self, sources: list[Source], progress: Callable[[str], None]
    ) -> tuple[Package, list[tuple[Source, AuditedLibrary]]]:
        package = open_package(sources, self._exclude)
        audited = {Library(each.image, each.other_names): self._check_file(each) for each in package.members}
        results = [(member.source, result) for member, result in zip(package.members, audited.values(), strict=True)]
        try:
            self._check_instructions(audited, package.errors, progress)
        except Exception as error:
            package.errors.append(our_fault(sources[0].given[0], error))
            package.accounted_for.update(*(source.given for source in sources))
            return package, []
        unreadable = {error.path for error in package.errors}
        package.accounted_for.update(*(source.given for source, result in results if result.path in unreadable))
        # A library that was not read may fail, but must not be listed as passing.
        return package, [(source, each) for source, each in results if each.fails or each.path not in unreadable]

    def _check_file(self, member: Member) -> AuditedLibrary:
        image = member.image
        result = AuditedLibrary(image.label, image.arch or "another architecture", image.build_id)
        if self._page_size:
            result.problems += check_pages(member.file, image, self._page_size)
        if self._archive:
            problems, result.warnings = check_symbols(member.file.name, image, self._archive)
            result.problems += problems
        return result

    def _check_instructions(
        self, audited: dict[Library, AuditedLibrary], errors: list[InputError], progress: Callable[[str], None]
    ) -> None:
        def show_progress(label: str, share: float) -> None:
            progress(f"{label}: {share:.0%}")

        link(list(audited))
        by_arch: dict[str | None, list[Library]] = defaultdict(list)
        for library in audited:
            by_arch[library.image.arch].append(library)
        for arch, libraries in by_arch.items():
            cpus = [cpu for cpu in self._cpus if cpu.family == family_of(arch)]
            for library in libraries if cpus else ():
                library.read_code(partial(show_progress, library.image.label), cpus, self._workers)
            package_checks, checks = PackageChecks(), {}
            for cpu in cpus:
                progress(f"following the calls of {len(libraries)} {arch} libraries on {cpu.name}")
                checks[cpu.name] = InstructionCheck(libraries, cpu, package_checks, emulate=self._emulate)
            for library in libraries:
                self._conclude(library, audited[library], checks)
                if checks and (why := why_unreadable(library)):
                    errors.append(InputError(library.image.label, why))

    def _conclude(self, library: Library, result: AuditedLibrary, checks: dict[str, InstructionCheck]) -> None:
        result.cpus = list(checks)
        for check in checks.values():
            result.findings += check.findings(library)
            result.warnings += check.warnings(library)
        if self._baseline:
            self._baseline.mark(result)
        for finding in result.findings:
            finding.fails = finding.reach in self._failing and not finding.in_baseline
        for cpu, check in checks.items():
            failing = [finding for finding in result.findings if finding.fails and finding.cpu == cpu]
            for finding in failing[:_MOST_EXPLAINED]:
                check.explain(library, finding)
        if checks:
            result.coverage = coverage_of(library, [check.emulated.get(library) for check in checks.values()])
            result.warnings += coverage_warnings(result.path, result.coverage)
        result.warnings = library.image.notices + result.warnings


def _cpus_named(arguments: Sequence[str]) -> list[Cpu]:
    """Two listings of /proc/cpuinfo can give one name to different CPUs, so the later then goes by its file's."""
    machines: dict[str, Machine] = {}
    for argument in arguments:
        machine = machine_named(argument)
        if machines.setdefault(next(iter(machine.values())).name, machine) != machine:
            machines[argument] = {family: cpu._replace(name=argument) for family, cpu in machine.items()}
    return [cpu for machine in machines.values() for cpu in machine.values()]


def _why_nothing_was_audited(path: str, libraries: list[AuditedLibrary]) -> str:
    if not os.path.exists(path):
        return "No such file or directory"
    if not libraries:
        return "it holds no library with code"
    architectures = " and ".join(sorted({library.arch for library in libraries}))
    return f"it holds only code for {architectures}, which no CPU given with --cpu runs"
