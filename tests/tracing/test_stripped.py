"""What stripped libraries tell of frames with no name, and of the pointer. Each case really crashed."""

import json

import pytest
from crashed_builds import FOLDER, as_json, builds, crash_of, report_of
from support import crash_in, run, verdict_of

from crashtriage.hints.strings import name_in_signature
from crashtriage.model import Frame, Hint
from crashtriage.rules.explanations import Explanation

BUILD = "stripped-clang-arm64-O2"
LIBRARY = FOLDER / f"{BUILD}.zip"
HINTS = {
    # It also has the name and the file of a function that is inlined from a header.
    "own_function": ("function", "nn::Convolve"),
    "own_file": ("file", "/src/nn/conv.cc"),
    "message": ("string", "the padding is wider than the image"),
    "overriding": ("class", "nn::Pool"),
    "inherited": ("class", "nn::Kernel"),
    "registered": ("function", "nativeRecognize"),
    "importing": ("calls", "getpid"),
}
EACH_BUILD = pytest.mark.parametrize("build", builds("stripped"))


@EACH_BUILD
def test_each_kind_of_hint(build):
    tops = {case: crash_of(build, case).frames[0] for case in HINTS}
    assert {case: frame.hint for case, frame in tops.items()} == HINTS
    assert {(frame.function, frame.symbols) for frame in tops.values()} == {(None, "stripped")}


@EACH_BUILD
def test_a_function_that_tells_nothing_does_not_get_its_neighbours_hint(build):
    assert crash_of(build, "second_argument").frames[0].hint is None


@EACH_BUILD
@pytest.mark.parametrize(
    ("case", "origin", "callee", "said"),
    [
        ("looked_up", "call", "dlsym", "The pointer is the unchecked result of dlsym."),
        ("second_argument", "argument", None, "The pointer is the function's second argument."),
        ("unnamed_member", "member", None, "of the function's first argument."),
        ("own_function", "global", None, "The pointer is a global."),
    ],
)
def test_the_pointer_is_traced_without_dwarf(build, case, origin, callee, said):
    crash = crash_of(build, case)
    assert (crash.pointer.expression, crash.pointer.origin, crash.pointer.callee) == (None, origin, callee)
    assert said in crash.verdict.summary


@pytest.mark.parametrize(
    "command", ["analyze", "analyze --full", "analyze -f markdown", "analyze -f reply", "group", "symbolize"]
)
def test_every_view_marks_a_hint_as_one(command):
    done = run(*command.split(), "-s", LIBRARY, "-", stdin=report_of(BUILD, "own_function").encode())
    words = " ".join(done.stdout.split())
    assert words.count("nn::Convolve") == words.count("hint: nn::Convolve") > 0


def test_json_and_sarif_keep_a_hint_apart_from_names():
    frame = as_json(crash_of(BUILD, "overriding"))["frames"][0]
    assert (frame["function"], frame["hint"]) == (None, {"kind": "class", "text": "nn::Pool"})
    done = run("analyze", "-s", LIBRARY, "-f", "sarif", stdin=report_of(BUILD, "overriding").encode())
    top = json.loads(done.stdout)["runs"][0]["results"][0]["stacks"][0]["frames"][0]
    assert top["location"] == {"message": {"text": "hint: a method of nn::Pool"}}


def test_a_hint_leaves_the_signature_as_it_was():
    assert crash_of(BUILD, "own_function").signature == crash_in(report_of(BUILD, "own_function")).signature


@pytest.mark.parametrize(("case", "pattern"), [("own_function", "nn::Convolve"), ("overriding", "nn::Pool::*")])
def test_a_rule_matches_a_hint_at_a_lower_confidence(case, pattern, tmp_path):
    (rules := tmp_path / "rules.toml").write_text(
        f'[[rule]]\ncause = "ours"\nconfidence = "confirmed"\nfunction = "{pattern}"'
    )
    assert verdict_of(crash_in(report_of(BUILD, case), symbols=LIBRARY, rules=rules)) == ("ours", "likely")
    assert crash_in(report_of(BUILD, "message"), symbols=LIBRARY, rules=rules).verdict.cause == "null-dereference"


def test_a_known_issue_that_rests_on_a_hint_is_only_possible():
    entry = Explanation.from_table({"id": "a", "explanation": "It is known.", "function": ["nn::Convolve"]})
    crash = crash_of(BUILD, "own_function")
    assert not entry.match(crash, "null-dereference").is_likely
    crash.frames[0] = Frame(function="nn::Convolve(int)")
    assert entry.match(crash, "null-dereference").is_likely
    crash.frames[0] = Frame(hint=Hint("string", "nn::Convolve"))
    assert entry.match(crash, "null-dereference") is None


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("int nn::Convolve(int)", "nn::Convolve"),
        ("virtual const char *nn::Pool::Name() const", "nn::Pool::Name"),
        ("nn::Pool::Pool(const nn::Options&)", "nn::Pool::Pool"),
        ("static std::map<int, long> nn::Table<T>::Load(T*) [with T = float]", "nn::Table::Load"),
        ("void nn::{anonymous}::Pack(int)", "nn::Pack"),
        ("nn::Pool::Run(int)::<lambda(long int)>", "nn::Pool::Run"),
        ("unsigned long page_size(void)", "page_size"),
        ("nn::IsReady(tensor)", None),
        ("is_mapped (chunk)", None),
        ("size < nn::Limit()", None),
        ("cannot grow std::deque beyond max_size()", None),
    ],
)
def test_a_signature_is_told_from_a_condition_or_a_message(text, name):
    assert name_in_signature(text) == name
