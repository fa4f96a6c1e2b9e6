"""An audit for the terminal: what fails and the way to it, then what passes, then what was covered."""

from dataclasses import replace
from typing import IO

from rich.console import Console

from crashtriage.model.audits import Audit, AuditedLibrary, UnsupportedCode
from crashtriage.output.audit import wording
from crashtriage.output.terminal import console_for, hang, styled
from crashtriage.output.wording import counted, function_name

_LIBRARIES_IN_DETAIL, _FINDINGS_OF_EACH, _FINDINGS_IN_FULL = 3, 3, 20
_LINES_OF_LIBRARIES = 8


def page(audit: Audit, stream: IO[str], *, full: bool) -> str:
    """`stream` decides the colours and the width."""
    console = console_for(stream)
    with console.capture() as captured:
        labels = wording.labels(audit)
        _show(
            console, replace(audit, libraries=[replace(each, path=labels[each.path]) for each in audit.libraries]), full
        )
    return captured.get()


def _show(console: Console, audit: Audit, full: bool) -> None:
    failed = sorted((library for library in audit.libraries if library.fails), key=_least_sure)
    detailed = len(failed) if full else _LIBRARIES_IN_DETAIL
    for library in failed[:detailed]:
        _show_failure(console, library, _FINDINGS_IN_FULL if full else _FINDINGS_OF_EACH)
    _show_briefly(console, failed[detailed:], full)
    passed = [library for library in audit.libraries if not library.fails]
    _show_briefly(console, sorted(passed, key=lambda library: not library.findings), full)
    if audit.libraries:
        console.print()
        hang(
            console,
            "",
            styled((f"{wording.result_text(audit)}.", "bold"), " ", " ".join(wording.coverage_texts(audit))),
        )
    for step in wording.next_steps(audit):
        hang(console, "  - ", styled(step))


def _least_sure(library: AuditedLibrary) -> tuple[bool, int]:
    first = next(iter(wording.failing(library)), None)
    return not first or first.emulated is None, list(wording.REACHES).index(first.reach) if first else 1


def _result(library: AuditedLibrary) -> tuple[str, str]:
    return ("FAIL ", "bold red") if library.fails else ("pass ", "bold green")


def _title(console: Console, library: AuditedLibrary, note: str = "") -> None:
    cpus = f" on {', '.join(library.cpus)}" if library.cpus else ", instructions not checked"
    line = styled(_result(library), (library.path, "bold"), f" ({library.arch}){cpus}", (note and f": {note}", "dim"))
    console.print(line, soft_wrap=True)


def _show_briefly(console: Console, libraries: list[AuditedLibrary], full: bool) -> None:
    """They all fail, or all pass."""
    shown = libraries if full or len(libraries) <= _LINES_OF_LIBRARIES + 1 else libraries[:_LINES_OF_LIBRARIES]
    for library in shown:
        _title(console, library, wording.failure_text(library) or wording.other_findings_text(library))
    if more := len(libraries) - len(shown):
        console.print(styled(_result(libraries[0]), (f"{more} more libraries; --full lists them", "dim")))


def _show_failure(console: Console, library: AuditedLibrary, most: int) -> None:
    _title(console, library)
    failing, rest = wording.failing(library), []
    for cpu in library.cpus:
        findings = [finding for finding in failing if finding.cpu == cpu]
        rest += findings[most:]
        for finding in findings[:most]:
            _show_finding(console, library, finding)
    if rest:
        more = f"{counted(len(rest), 'more finding')} ({wording.extensions_text(rest)}); --json has them all"
        hang(console, "  ", styled((more, "dim")))
    for problem in library.problems:
        if problem.fails:
            hang(console, "  ", styled((problem.kind, "bold red"), f": {problem.text}"))
    if others := wording.other_findings_text(library):
        hang(console, "  ", styled((f"not failing: {others.removeprefix('newer instructions: ')}", "dim")))


def _show_finding(console: Console, library: AuditedLibrary, finding: UnsupportedCode) -> None:
    style = "bold yellow" if finding.reach == "no-guard-seen" else "bold red"
    hang(console, "  ", styled((finding.reach, style), f": {wording.reach_text(finding)}"))
    name = f"  in {function_name(finding.function)}" if finding.function else ""
    source = wording.source_text(finding)
    place = (f"{finding.addresses[0]:#x}  ", "dim")
    hang(console, "    ", styled(place, finding.example, (name, "cyan"), (source and f"  {source}", "dim")))
    others = f" (and {counted(len(finding.addresses) - 1, 'other')} there)" if len(finding.addresses) > 1 else ""
    hang(console, "    ", styled((wording.lack_text(finding), "bold"), others))
    if path := wording.path_text(finding, library):
        hang(console, "    ", styled(("path: ", "dim"), path))
