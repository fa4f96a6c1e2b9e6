"""Crashes as SARIF 2.1.0, for code scanning. A result lies at the blamed source line, or else in the report."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Protocol

from crashtriage.errors import InputError
from crashtriage.model import Crash, Frame, Verdict
from crashtriage.model.json_shapes import Json
from crashtriage.output import sarif
from crashtriage.output.wording import counted

_LEVELS = {"confirmed": "error", "likely": "error", "possible": "warning"}
# GitHub allows a description 1,024 characters, and escaping can make seven of one.
_LONGEST_CAUSE = 120


class Explanation(Protocol):
    """What `crashtriage explain` says of a cause."""

    @property
    def title(self) -> str: ...
    @property
    def meaning(self) -> str: ...
    @property
    def advice(self) -> list[str]: ...


def document(
    crashes: Iterable[Crash], errors: list[InputError], explanations: Mapping[str, Explanation] | None = None
) -> str:
    """A cause that is not among `explanations`, such as a team's own, gets a stock description."""
    rules: dict[str, Json] = {}
    results = []
    for crash in crashes:
        cause = crash.verdict.cause or "unknown"
        if cause not in rules:
            rules[cause] = _rule(cause, crash.verdict, (explanations or {}).get(cause))
        results.append(_result(cause, crash))
    warnings = []
    if len(results) > sarif.MOST_RESULTS:
        total = len(results)
        results = _commonest_bugs(results)
        left_out = total - sum(result["occurrenceCount"] for result in results)
        warnings.append(_limit_note(left_out))
    return sarif.log([rules[cause] for cause in sorted(rules)], results, [str(error) for error in errors], warnings)


def _commonest_bugs(results: list[Json]) -> list[Json]:
    """The first result of each, with a count."""
    first: dict[tuple[str, str], Json] = {}
    counts: Counter[tuple[str, str]] = Counter()
    for result in results:
        bug = result["ruleId"], result["partialFingerprints"]["primaryLocationLineHash"]
        first.setdefault(bug, result)
        counts[bug] += 1
    return [first[bug] | {"occurrenceCount": count} for bug, count in counts.most_common(sarif.MOST_RESULTS)]


def _limit_note(left_out: int) -> str:
    note = f"Code scanning takes {sarif.MOST_RESULTS:,} results, so each bug has one, with its occurrenceCount."
    if left_out:
        note += f" The rarest bugs are left out, with {counted(left_out, 'crash', 'crashes')}."
    return f"{note} Run with -f json to get every crash."


def _rule(cause: str, verdict: Verdict, explanation: Explanation | None) -> Json:
    if explanation:
        title, meaning, advice = explanation.title, explanation.meaning, explanation.advice
    else:
        name = cause[:_LONGEST_CAUSE]
        title, meaning = f"Native crash: {name}", f"A native program failed, and the cause was judged to be {name}."
        advice = ["The message of each alert gives the evidence and the next steps."]
    link = [f"See {verdict.link}"] if verdict.link else []
    return sarif.rule(cause, title, meaning, [*advice, *link])


def _result(cause: str, crash: Crash) -> Json:
    verdict, frame = crash.verdict, crash.blamed_frame
    lines = [
        verdict.summary or cause,
        *(f"Evidence: {text}" for text, _ in verdict.evidence),
        *(f"Next: {step}" for step in verdict.next_steps),
    ]
    return {
        "ruleId": cause,
        "level": _LEVELS[verdict.confidence],
        "message": sarif.message(*lines),
        "locations": [_place_of(crash) | (sarif.logical(frame.function) if frame else {})],
        "stacks": [{"frames": [_stack_frame(frame) for frame in crash.frames]}] if crash.frames else [],
        "partialFingerprints": {
            f"signature/v{crash.signature.version}": crash.signature.id,
            # GitHub follows an alert from run to run by this key alone. A signature outlasts edits and logs.
            "primaryLocationLineHash": f"{crash.signature.id}:1",
        },
        "properties": {"confidence": verdict.confidence, "signal": crash.signal.name, "report": crash.source.name},
    }


def _place_of(crash: Crash) -> Json:
    """The blamed line under the source root, or as it was built; failing both, the report itself."""
    if crash.source_file:
        shown = next(shown for shown in crash.source_lines if shown.is_blamed)
        return sarif.physical(crash.source_file, shown.number, len(shown.text))
    blamed = crash.blamed_frame.innermost if crash.blamed_frame else None
    if blamed and blamed.file:
        return sarif.physical(blamed.file, blamed.line)
    return sarif.physical(crash.source.path, None if crash.source.member else crash.source.first_line)


def _stack_frame(frame: Frame) -> Json:
    location = sarif.logical(frame.function) | ({"message": sarif.message(frame.hint.label)} if frame.hint else {})
    if frame.file:
        region = {"region": {"startLine": frame.line}} if frame.line and frame.line > 0 else {}
        location["physicalLocation"] = {"artifactLocation": {"uri": sarif.uri(frame.file)}} | region
    return {"location": location} | ({"module": frame.module} if frame.module else {})
