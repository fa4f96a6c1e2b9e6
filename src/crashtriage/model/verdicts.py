"""What was concluded about a crash."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

# It is proved; the evidence points to it, but another explanation remains; it is a lead.
Confidence = Literal["confirmed", "likely", "possible"]
# The surest first.
CONFIDENCES: tuple[Confidence, ...] = get_args(Confidence)
# The program and the libraries that it ships; the OS and its frameworks; a GPU's or a device maker's.
Owner = Literal["app", "system", "driver"]
# A change for whoever builds the code; something that anyone can try; a way to collect more facts.
StepKind = Literal["fix", "try", "send"]

_OUR_OWN_WORDS = (
    "with -s",
    "--cpu ",
    "--cpu.",
    "--symbols",
    "--sysroot",
    "--debuginfod",
    "--source-root",
    "--rules",
    "`crashtriage",
    "`group`",
)


class Evidence(NamedTuple):
    """One reason for a verdict. `line` is a line of the input, or None for a fact from a binary."""

    text: str
    line: int | None = None


class Step(NamedTuple):
    """A piece of advice."""

    text: str
    kind: StepKind = "fix"

    @property
    def needs_us(self) -> bool:
        """It names a command or an option of crashtriage."""
        return any(words in self.text for words in _OUR_OWN_WORDS)


@dataclass(slots=True)
class Verdict:
    """Why the program died. `cause` is an id that `crashtriage explain` lists, or one from a team's rules."""

    cause: str = "unknown"
    confidence: Confidence = "possible"
    summary: str = ""
    evidence: list[Evidence] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    # Where to read more, if the rule says.
    link: str | None = None

    # The advice as it is worded for the report's author, who need not have this tool. None for a stored verdict.
    steps_for_author: list[Step] | None = field(default=None, repr=False, compare=False)


class Signature(NamedTuple):
    """A name for the bug. `id` is a hash of `frames`, and `version` is that of the method."""

    version: int
    id: str
    frames: tuple[str, ...]


class Notice(NamedTuple):
    """A warning: something that cost a fact, or that makes one doubtful."""

    code: str
    text: str


class SourceLine(NamedTuple):
    """A line of the program's source, at or near the blamed one."""

    number: int
    text: str
    is_blamed: bool
