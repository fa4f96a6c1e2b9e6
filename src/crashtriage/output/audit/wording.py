"""What the views of an audit share."""

from collections import Counter

from crashtriage.model import base_name
from crashtriage.model.audits import Audit, AuditedLibrary, Call, UnsupportedCode
from crashtriage.output.wording import counted, function_name

REACHES = {
    "at-load": "runs whenever the library is loaded",
    "at-start": "can run as it starts, with no check of the CPU on the way",
    "no-guard-seen": "no check of the CPU was seen before it",
    "guarded": "behind a check of the CPU",
}
_LONGEST_PATH, _LAST_CALLS = 8, 4


def failing(library: AuditedLibrary) -> list[UnsupportedCode]:
    return [finding for finding in library.findings if finding.fails]


def labels(audit: Audit) -> dict[str, str]:
    """By each library's path, a shorter one. A package's own name is long, and is left out where it is the only one."""
    archives = {library.path.partition("!")[0] for library in audit.libraries}
    names = {archive: base_name(archive) for archive in archives}
    if len(set(names.values())) < len(names):
        return {library.path: library.path for library in audit.libraries}
    found = {}
    for library in audit.libraries:
        archive, _, member = library.path.partition("!")
        found[library.path] = archive if not member else member if len(archives) == 1 else f"{names[archive]}!{member}"
    return found


def reach_text(finding: UnsupportedCode) -> str:
    if finding.emulated is not None and finding.reach == "at-start":
        return "ran as its start was emulated"
    return REACHES[finding.reach] + ("" if finding.emulated is None else ", and ran under emulation")


def lack_text(finding: UnsupportedCode) -> str:
    if finding.extension == "id-register":
        return "reads an ID register, which is a SIGILL before Linux 4.11"
    return f"needs {finding.extension}, which {finding.cpu} lacks"


def source_text(finding: UnsupportedCode) -> str:
    """Empty without debug information."""
    return f"{finding.file}:{finding.line}" if finding.file and finding.line else finding.file or ""


def path_text(finding: UnsupportedCode, library: AuditedLibrary) -> str:
    """`constructor set_up > convert_scale`. Empty if the way is not known."""
    calls = finding.call_path
    names = [_call_text(call, is_foreign=not library.path.endswith(call.library)) for call in calls]
    if len(names) > _LONGEST_PATH:
        names[_LONGEST_PATH - _LAST_CALLS - 1 : -_LAST_CALLS] = [f"({len(names) - _LONGEST_PATH + 1} more)"]
    if calls and finding.entry != calls[0].function:
        names[0] = f"{finding.entry} {names[0]}" if finding.entry == "constructor" else f"{finding.entry} > {names[0]}"
    return " > ".join(names)


def _call_text(call: Call, *, is_foreign: bool) -> str:
    name = function_name(call.function) if call.function else f"{call.address:#x}"
    return f"{name} ({call.library})" if is_foreign else name


def extensions_text(findings: list[UnsupportedCode]) -> str:
    """`avx, bmi2 and 3 more`, the commonest first."""
    names = [name for name, _ in Counter(finding.extension for finding in findings).most_common()]
    return ", ".join(names) if len(names) <= 4 else f"{', '.join(names[:3])} and {len(names) - 3} more"


def failure_text(library: AuditedLibrary) -> str:
    """In a few words."""
    found = failing(library)
    parts = [f"{found[0].reach}: {extensions_text(found)}"] if found else []
    return "; ".join([*parts, *dict.fromkeys(problem.kind for problem in library.problems if problem.fails)])


def other_findings_text(library: AuditedLibrary) -> str:
    """Of what does not fail. Empty if there is nothing."""
    counts: Counter[str] = Counter()
    for finding in library.findings:
        if not finding.fails:
            is_accepted = finding.in_baseline and finding.reach != "guarded"
            label = "in the baseline" if is_accepted else finding.reach.replace("no-guard-seen", "with no guard seen")
            label = "in this variant for newer CPUs" if finding.guard == "variant" else label
            counts[label] += len(finding.addresses)
    parts = [f"{count:,} {label}" for label, count in counts.items()]
    texts = [f"newer instructions: {', '.join(parts)}"] if parts else []
    return "; ".join(texts + [f"{each.kind} is in the baseline" for each in library.problems if each.in_baseline])


def result_text(audit: Audit) -> str:
    total, failed = len(audit.libraries), sum(library.fails for library in audit.libraries)
    libraries = counted(total, "library", "libraries")
    count = failed or total
    result = libraries if count == total else f"{failed} of {libraries}"
    result += (" fails" if count == 1 else " fail") if failed else (" passes" if count == 1 else " pass")
    return result + (f", and {counted(len(audit.errors), 'input')} could not be audited" if audit.errors else "")


def coverage_texts(audit: Audit) -> list[str]:
    """What was and was not checked."""
    covered = [library.coverage for library in audit.libraries if library.coverage]
    texts = []
    if total := sum(each.code_bytes for each in covered):
        # Rounded down, so that 100% means all.
        share = 1000 * sum(each.read_bytes for each in covered) // total / 10
        size = f"{total / 1e6:.1f} MB" if total >= 1e6 else f"{total / 1e3:.1f} KB"
        cpus = ", ".join(dict.fromkeys(cpu for library in audit.libraries for cpu in library.cpus))
        texts.append(f"Read {share:g}% of {size} of code, for {cpus}.")
    if started := sum(each.emulated or 0 for each in covered):
        ended = sum(each.emulated_to_end or 0 for each in covered)
        texts.append(f"Emulated {counted(started, 'start-up function')}, {ended:,} to the end.")
    elif any(each.emulated == 0 for each in covered):
        texts.append("No start-up code needed emulating.")
    for arch, paths in audit.unchecked:
        texts.append(f"No --cpu for {arch}: instructions not checked in {counted(len(paths), 'library', 'libraries')}.")
    return texts


def next_steps(audit: Audit) -> list[str]:
    if not any(failing(library) for library in audit.libraries):
        return []
    return [
        "Build that code without the -march, -mcpu or -m flag that brings the extension (`native` is the usual one), "
        "or call it only after checking the CPU.",
        "To accept what you have checked yourself, save `--json` and pass it as `--baseline`.",
    ]
