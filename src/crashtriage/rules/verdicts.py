"""Makes a verdict of a finding: adds what a known issue and the insights say, and chooses the advice."""

from collections.abc import Sequence
from dataclasses import replace

from crashtriage.model import Crash, Evidence, Verdict
from crashtriage.model.facts import candidate_role
from crashtriage.model.verdicts import Step
from crashtriage.rules import phrases
from crashtriage.rules.advice import Advice, Adviser, the_best
from crashtriage.rules.blame import first_own
from crashtriage.rules.catalogue import causes
from crashtriage.rules.explanations import Match, best_match
from crashtriage.rules.finding import Finding
from crashtriage.rules.insights.choice import insights
from crashtriage.rules.insights.insight import Insight
from crashtriage.rules.insights.named_pointer import named_pointer

_STACK_ROLES = {"freed": "it was freed", "allocated": "it was allocated", "previous-access": "the other access was"}
_MOST_EVIDENCE = 10
_MOST_INSIGHTS = 2
_QUOTED_START = 60


def leading_verdict(crash: Crash, finding: Finding, adviser: Adviser) -> Verdict:
    """A team's rule knows its own code best, so nothing is added to what it says."""
    located = [phrases.said(crash.facts.nearest_block)] if crash.facts.nearest_block else []
    finding = replace(finding, evidence=finding.evidence + located + _history(crash, 1))
    if finding.is_team_rule:
        return _verdict(crash, finding, [], adviser)
    finding = _with_message(crash, finding)
    match = best_match(crash, finding.cause)
    pointer = [named] if (named := named_pointer(crash, finding)) else []
    if match and match.entry.link:
        others = insights(crash, finding, 0 if match.is_likely else 1)
        added = [*_without_advice(pointer), _explained(match), *_without_advice(others)]
        return _verdict(crash, _as_known_issue(finding, match), added, adviser)
    added = [_explained(match)] if match else []
    added += insights(crash, finding, _MOST_INSIGHTS - len(added))
    # What explains the crash as a whole, such as a thread that ran on at exit, knows the fix better than the pointer.
    if any(insight.replaces_advice for insight in added):
        pointer = _without_advice(pointer)
    leads = _has_headline(pointer) and not _has_headline(added)
    return _verdict(crash, finding, pointer + added if leads else added + pointer, adviser)


def _without_advice(added: list[Insight]) -> list[Insight]:
    return [insight._replace(steps=(), replaces_advice=False) for insight in added]


def _has_headline(added: list[Insight]) -> bool:
    return any(insight.headline for insight in added)


def plain_verdict(crash: Crash, finding: Finding, adviser: Adviser) -> Verdict:
    """For an alternative."""
    history = _history(crash, finding.rank) if finding.rank > 1 else []
    return _verdict(crash, replace(finding, evidence=finding.evidence + history), [], adviser)


def _with_message(crash: Crash, finding: Finding) -> Finding:
    """A finding that rests on the stack alone would leave out the words that the program died with."""
    said = next((line for line in crash.statements if crash.message and crash.message.startswith(line.text)), None)
    is_quoted = not said or any(said.text[:_QUOTED_START] in text for text, _ in finding.evidence)
    if not said or is_quoted or finding.cause not in ("assertion-failure", "uncaught-exception", "deliberate-trap"):
        return finding
    summary = f"{finding.summary.rstrip('.')}. It says: {phrases.shortened(said.text, 160)}"
    return replace(finding, summary=summary, evidence=[*finding.evidence, phrases.said(said)])


def _explained(match: Match) -> Insight:
    entry = match.entry
    sentence = match.filled(entry.explanation.replace("`", ""))
    if entry.link:
        sentence = f"{'This is' if match.is_likely else 'It may be'} a known issue. {sentence}"
    steps = [Step(match.filled(text), "try" if entry.link else "fix") for text in entry.fix]
    return Insight(sentence, match.evidence, steps, replaces_advice=bool(steps) and match.is_likely)


def _as_known_issue(finding: Finding, match: Match) -> Finding:
    """A likeness proves nothing, so the verdict that tells of one is never `confirmed`."""
    entry = match.entry
    is_own_cause = entry.cause in (None, finding.cause)
    is_likely = match.is_likely or (is_own_cause and finding.confidence != "possible")
    cause = entry.cause or finding.cause
    is_likely &= cause != "unknown"
    return replace(finding, cause=cause, confidence="likely" if is_likely else "possible", link=entry.link)


def _verdict(crash: Crash, finding: Finding, added: list[Insight], adviser: Adviser) -> Verdict:
    sentences = [insight.sentence for insight in added] or [finding.regret]
    summary = next((insight.headline for insight in added if insight.headline), finding.summary)
    for sentence in filter(None, sentences):
        # A summary may end in a quotation from the report.
        summary += f" {sentence}" if summary.endswith((".", "!", "?")) else f". {sentence}"
    evidence = phrases.signal_evidence(crash) + finding.evidence
    evidence += [item for insight in added for item in insight.evidence]
    evidence = list(dict.fromkeys(evidence))[:_MOST_EVIDENCE]
    if finding.confidence == "confirmed" and any(insight.casts_doubt for insight in added):
        finding = replace(finding, confidence="likely")
    if finding.is_team_rule and finding.next_steps:
        steps = for_author = [Step(str(text), "try") for text in finding.next_steps]
    else:
        advice = _advice(finding, added, adviser)
        steps = the_best(adviser.steps(advice), is_settled=finding.confidence != "possible")
        for_author = adviser.steps(advice, for_author=True)
    texts = [step.text for step in steps]
    return Verdict(finding.cause, finding.confidence, summary, evidence, texts, finding.link, for_author)


def _advice(finding: Finding, added: list[Insight], adviser: Adviser) -> list[Advice]:
    """Only the first insight that replaces the usual advice is followed, or the steps would pull two ways."""
    usual: Sequence[Advice] = finding.next_steps or (
        causes()[finding.cause].advice if finding.cause in causes() else []
    )
    advice: list[Advice] = []
    for insight in added:
        advice += insight.steps
        if insight.replaces_advice:
            needs_more = finding.confidence == "possible" and not _requests(advice, adviser)
            usual = _requests(usual, adviser)[:1] if needs_more else []
            break
    advice += usual
    return advice if adviser.steps(advice) or finding.is_team_rule else ["@last-resort"]


def _requests(advice: Sequence[Advice], adviser: Adviser) -> list[Advice]:
    return [piece for piece in advice if (step := adviser.step(piece)) and step.kind == "send"]


def _history(crash: Crash, rank: int) -> list[Evidence]:
    """Where the block of the report's first or a later candidate cause was allocated, freed and touched."""
    events = {candidate_role(role, rank): event for role, event in _STACK_ROLES.items()}
    return [
        Evidence(f"{events[role]} in {phrases.place_of(frames[own])}", frames[own].report_line)
        for role, frames in crash.stacks
        if role in events and (own := first_own(frames)) is not None
    ]
