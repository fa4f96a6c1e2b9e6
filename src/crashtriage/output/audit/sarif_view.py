"""An audit as SARIF 2.1.0. What fails is an error, and a library's warning is a warning."""

from collections import Counter
from collections.abc import Iterator
from hashlib import sha256

from crashtriage.model.audits import Audit, AuditedLibrary, UnsupportedCode
from crashtriage.model.json_shapes import Json
from crashtriage.model.reported import innermost_name
from crashtriage.output import sarif
from crashtriage.output.audit import wording
from crashtriage.output.wording import counted, function_name

# One wrong flag gives thousands, which would all be mended at once.
_MOST_FINDINGS_OF_A_LIBRARY = 20
_REBUILD = "Build the code without the flag that brings the extension, or call it only after checking the CPU."
_RULES = {
    "at-load": ("An instruction that the CPU lacks runs whenever the library is loaded", _REBUILD),
    "at-start": ("An instruction that the CPU lacks can run as the library starts", _REBUILD),
    "no-guard-seen": ("No check of the CPU was seen before an instruction that it lacks", _REBUILD),
    "page-size": ("The library cannot be loaded with large pages", "Link and package it for the larger page size."),
    "symbols-missing": ("The library's symbols are not archived", "Keep the unstripped copy of this very build."),
}
_WARNING = ("A warning of the audit", "It does not fail the audit. Its message says what to check.")


def document(audit: Audit) -> str:
    results = [result for library in audit.libraries for result in _results(library)]
    results.sort(key=lambda result: result["level"] != "error")
    results = results[: sarif.MOST_RESULTS]
    rules = []
    for name in sorted({result["ruleId"] for result in results}):
        title, advice = _RULES.get(name, _WARNING)
        rules.append(sarif.rule(name, title, f"{title}.", [advice]))
    return sarif.log(rules, results, [str(error) for error in audit.errors], [each.text for each in audit.warnings])


def _results(library: AuditedLibrary) -> Iterator[Json]:
    seen: Counter[str] = Counter()

    def result(rule: str, level: str, identity: str, lines: list[str], finding: UnsupportedCode | None = None) -> Json:
        """No address goes into the fingerprint, so an alert outlasts a rebuild."""
        key = f"{innermost_name(library.path)} {library.arch} {rule} {identity}"
        seen[key] += 1
        file, line, function = (finding.file, finding.line, finding.function) if finding else (None, None, None)
        fingerprint = f"{sha256(key.encode(errors='replace')).hexdigest()[:16]}:{seen[key]}"
        return {
            "ruleId": rule,
            "level": level,
            "message": sarif.message(*lines),
            "locations": [sarif.physical(file or library.path.partition("!")[0], line) | sarif.logical(function)],
            "partialFingerprints": {"primaryLocationLineHash": fingerprint},
        }

    findings = wording.failing(library)
    for finding in findings[:_MOST_FINDINGS_OF_A_LIBRARY]:
        name = f" in {function_name(finding.function)}" if finding.function else ""
        lines = [
            f"{library.path}: {finding.example} at {finding.addresses[0]:#x}{name} {wording.lack_text(finding)}; "
            f"{wording.reach_text(finding)}."
        ]
        lines += [f"Path: {path}"] if (path := wording.path_text(finding, library)) else []
        if finding is findings[0] and len(findings) > _MOST_FINDINGS_OF_A_LIBRARY:
            lines.append(f"The library has {counted(len(findings), 'finding')} that fail; -f json lists them all.")
        yield result(finding.reach, "error", f"{finding.cpu} {finding.extension} {finding.function}", lines, finding)
    for problem in library.problems:
        if problem.fails:
            yield result(problem.kind, "error", "", [f"{library.path}: {problem.text}"])
    for warning in library.warnings:
        yield result(warning.code, "warning", "", [warning.text])
