"""An audit as a comment, or as the summary of a CI job."""

from crashtriage.model.audits import Audit, AuditedLibrary, UnsupportedCode
from crashtriage.output.audit import wording
from crashtriage.output.markdown_text import code, prose, titled_list, with_code
from crashtriage.output.wording import clipped, counted, function_name

# GitHub takes 65,536 characters in a comment.
_LIBRARIES_IN_DETAIL, _FINDINGS_OF_EACH, _MOST_ITEMS = 5, 3, 20
_LONGEST_PATH, _LONGEST_TEXT = 200, 400


def document(audit: Audit) -> str:
    failed = [library for library in audit.libraries if library.fails]
    verdict = "FAIL" if failed else "incomplete" if audit.errors else "pass"
    blocks = [
        f"## crashtriage audit: {verdict}",
        " ".join([f"{wording.result_text(audit)}.", *map(prose, wording.coverage_texts(audit))]),
    ]
    for library in failed[:_LIBRARIES_IN_DETAIL]:
        blocks += _failure(library)
    also_failed = [f"{_name(each)}: {prose(wording.failure_text(each))}" for each in failed[_LIBRARIES_IN_DETAIL:]]
    passed = [
        f"{_name(library)} {prose(wording.other_findings_text(library))}".strip()
        for library in audit.libraries
        if not library.fails
    ]
    warnings = [*audit.warnings, *(warning for library in audit.libraries for warning in library.warnings)]
    blocks += titled_list("Also failing", _some(also_failed))
    blocks += titled_list("Next steps", [with_code(step) for step in wording.next_steps(audit)])
    blocks += titled_list("Not audited", _some([prose(clipped(str(error), _LONGEST_TEXT)) for error in audit.errors]))
    blocks += titled_list("Warnings", _some([prose(clipped(warning.text, _LONGEST_TEXT)) for warning in warnings]))
    blocks += titled_list("Passing", _some(passed))
    return "\n\n".join(blocks) + "\n"


def _some(items: list[str]) -> list[str]:
    return items if len(items) <= _MOST_ITEMS else [*items[:_MOST_ITEMS], f"and {len(items) - _MOST_ITEMS:,} more"]


def _name(library: AuditedLibrary) -> str:
    return f"{code(library.path[-_LONGEST_PATH:])} ({library.arch})"


def _failure(library: AuditedLibrary) -> list[str]:
    findings = wording.failing(library)
    items = [_finding(library, finding) for finding in findings[:_FINDINGS_OF_EACH]]
    if rest := findings[_FINDINGS_OF_EACH:]:
        items.append(f"{counted(len(rest), 'more finding')} ({prose(wording.extensions_text(rest))})")
    items += [f"**{each.kind}**: {prose(clipped(each.text, _LONGEST_TEXT))}" for each in library.problems if each.fails]
    return [f"### {_name(library)}", "\n".join(f"- {item}" for item in items)]


def _finding(library: AuditedLibrary, finding: UnsupportedCode) -> str:
    place = f"at {finding.addresses[0]:#x}" + (
        f" in {code(function_name(finding.function))}" if finding.function else ""
    )
    if source := wording.source_text(finding):
        place += f" ({code(source[-_LONGEST_PATH:])})"
    text = f"**{finding.reach}**: {code(finding.example)} {place} {prose(wording.lack_text(finding))}"
    text += f"; {wording.reach_text(finding)}."
    path = wording.path_text(finding, library)
    return f"{text}\n  Path: {code(clipped(path, 2 * _LONGEST_TEXT))}" if path else text
