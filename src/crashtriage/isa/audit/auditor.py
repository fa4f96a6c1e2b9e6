"""Audits the libraries in a file, a folder or an archive."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from crashtriage.errors import CrashtriageError, InputError
from crashtriage.isa.audit.layout import Layout
from crashtriage.isa.audit.reach import Reachability
from crashtriage.isa.audit.scan import ID_REGISTER, Progress, decoder_at, scan
from crashtriage.isa.cpus import Machine
from crashtriage.isa.tables import family_of
from crashtriage.model import AuditFinding, Cpu, LibraryAudit, Notice, Reach
from crashtriage.symbols.files import binary_files
from crashtriage.symbols.library import Library

_REACHES = ("at-load", "no-guard-seen", "guarded")


def audit_path(
    path: str, machine: Machine, on_error: Callable[[InputError], None], progress: Callable[[str], None]
) -> Iterator[LibraryAudit]:
    """Libraries of an architecture that the CPU does not run are passed over, as a device passes over an APK's."""
    notices: list[Notice] = []
    try:
        files = [file for file in binary_files(path, notices) if file.label == path or file.is_elf or file.problem]
    except CrashtriageError:
        on_error(InputError(path, "No such file or directory"))
        return
    problems = [InputError(path, notice.text.removeprefix(f"{path}: ")) for notice in notices]
    audited, others = 0, set()
    for file in files:
        elf = file.elf
        if not elf or elf.damage:
            problems.append(InputError(file.label, (elf and elf.damage) or file.problem or ""))
        elif not (cpu := machine.get(family_of(elf.arch) or "")):
            others.add(elf.arch or "another architecture")
        elif elf.has_code and elf.segments:
            audited += 1
            yield audit(Library([elf]), cpu, lambda share: progress(f"{elf.label}: {share:.0%}"))  # noqa: B023
    if not audited and not problems:
        holds = (
            f"only code for {' and '.join(sorted(others))}, which this CPU does not run"
            if others
            else "no library with code"
        )
        problems.append(InputError(path, f"it holds {holds}"))
    for problem in problems:
        on_error(problem)


def audit(library: Library, cpu: Cpu, progress: Progress = lambda share: None) -> LibraryAudit:
    layout = Layout(library)
    found = scan(layout, progress)
    reachability = Reachability(layout, found)
    places: dict[tuple[Reach, str, int], list[int]] = defaultdict(list)
    optional: set[str] = set()
    for address, needs in sorted(found.needs.items()):
        lacking = [name for name in needs.extensions if name == ID_REGISTER or cpu.supports(name) is False]
        if lacking:
            places[reachability.of(address), lacking[0], layout.function_at(address)[0]].append(address)
        else:
            optional |= cpu.may_have.intersection(needs.extensions)
    findings = []
    for (reach, extension, _), addresses in places.items():
        locations, _ = library.locate(addresses[0])
        example, _ = decoder_at(layout, addresses[0]).text_and_size(library.code(addresses[0], 16), addresses[0])
        findings.append(
            AuditFinding(extension, reach, locations[-1].function if locations else None, addresses, example)
        )
    findings.sort(key=lambda finding: (_REACHES.index(finding.reach), finding.extension, -len(finding.addresses)))
    warnings = list(library.notices)
    if optional:
        text = (
            f"{library.image.label} also uses {', '.join(sorted(optional))}, optional on {cpu.name}; name a SoC to "
            "settle it"
        )
        warnings.append(Notice("optional-extension", text))
    return LibraryAudit(library.image.label, library.arch or "", library.build_id, findings, warnings)
