"""One short answer in Markdown to the person who filed a report. It names none of our options."""

from collections.abc import Iterable

from crashtriage.model import Crash, Verdict
from crashtriage.model.verdicts import Step
from crashtriage.output import wording
from crashtriage.output.findings import Finding, Findings
from crashtriage.output.markdown_text import code, is_plain_link, titled_list, with_code, with_quotes

_MOST_FINDINGS = 3
_MOST_TO_TRY = 3
_MOST_TO_SEND = 3
_LONGEST_TEXT = 900
_LONGEST_NAME = 80
# How our steps that ask for more begin.
_REQUESTS = ("Get ", "Show ", "Add the ", "Name the ", "Type ", "Confirm ", "Rebuild with ", "Run it ", "Note ")
_NOTHING_MORE = "Nothing more for now. If it still happens, send a new report."
_THE_CIRCUMSTANCES = "The exact versions of the program and the system, and the steps that lead to the crash."


def reply(crashes: Iterable[Crash]) -> str:
    """Empty if there is no crash."""
    findings = Findings()
    for crash in crashes:
        findings.add(crash)
    commonest = sorted(findings, key=lambda finding: -finding.count)
    shown, rest = commonest[:_MOST_FINDINGS], commonest[_MOST_FINDINGS:]
    if not shown:
        return ""
    if len(shown) == 1:
        blocks = ["**What happened**", _what_happened(shown[0])]
    else:
        blocks = titled_list("What happened", [_whose(one) + _what_happened(one) for one in shown], numbered=True)
    if rest:
        count = sum(finding.count for finding in rest)
        blocks.append(f"The report also holds {wording.counted(count, 'other crash', 'other crashes')}.")
    steps = [_steps_of(finding.crash.verdict) for finding in shown]
    is_alone = len(shown) == 1
    to_try = _labelled([_to_try(own, _MOST_TO_TRY if is_alone else 1) for own in steps])
    to_send = _labelled(
        [[step.text for step in own if step.kind == "send"][: _MOST_TO_SEND if is_alone else 1] for own in steps]
    )
    is_settled = all(finding.crash.verdict.confidence != "possible" for finding in shown)
    blocks += titled_list("What you can try", to_try or ["Nothing yet: the cause has to be found first."])
    blocks += titled_list("What to send", to_send or [_NOTHING_MORE if is_settled else _THE_CIRCUMSTANCES])
    return "\n\n".join(blocks) + "\n"


def _whose(finding: Finding) -> str:
    name = finding.crash.process.name
    return f"In {code(name[:_LONGEST_NAME])}: " if name else ""


def _what_happened(finding: Finding) -> str:
    crash, verdict = finding.crash, finding.crash.verdict
    summary = wording.clipped(verdict.summary, _LONGEST_TEXT)
    sentences = [with_quotes(summary, crash)]
    if not verdict.summary.endswith((".", "!", "?")):
        sentences[0] += "."
    if finding.count > 1:
        sentences.append(f"The report holds {finding.count:,} such crashes.")
    if verdict.link and is_plain_link(verdict.link) and len(verdict.link) <= _LONGEST_TEXT:
        sentences.append(f"See <{verdict.link}>.")
    elif verdict.confidence == "possible":
        sentences.append("The cause is not certain yet.")
    return " ".join(sentences)


def _steps_of(verdict: Verdict) -> list[Step]:
    """A stored verdict has only the text of its steps, and a team's advice may name our options too."""
    steps = verdict.steps_for_author
    if steps is None:
        steps = [Step(text, "send" if text.startswith(_REQUESTS) else "try") for text in verdict.next_steps]
    return [step for step in steps if not step.needs_us]


def _to_try(steps: list[Step], most: int) -> list[str]:
    """What anyone can do comes before a change to the code."""
    for_anyone = [step.text for step in steps if step.kind == "try"]
    lead = "If you build the code: " if for_anyone else ""
    return (for_anyone + [lead + step.text for step in steps if step.kind == "fix"])[:most]


def _labelled(texts_by_finding: list[list[str]]) -> list[str]:
    """Each text once, with the numbers of the crashes that it is for, unless it is for all."""
    numbers: dict[str, list[str]] = {}
    for number, texts in enumerate(texts_by_finding, 1):
        for text in texts:
            numbers.setdefault(text, []).append(str(number))
    return [
        ("" if len(own) == len(texts_by_finding) else f"For {' and '.join(own)}: ")
        + with_code(wording.clipped(text, _LONGEST_TEXT))
        for text, own in numbers.items()
    ]
