"""Markdown and SARIF."""

import hashlib
import json
import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from support import BINARIES, ROOT, crash_in, fixture, run, run_that_github_takes, tombstone

from crashtriage.model import Evidence, Frame, Notice, Source, Stack, Verdict
from crashtriage.output import json_view, markdown_view, sarif, sarif_view
from crashtriage.rules.catalogue import causes

ABORT = "6 (SIGABRT), code -1 (SI_QUEUE), fault addr --------"
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HOSTILE = [
    "``` `` ` x",
    "</details><script>alert(1)</script><img src=x>",
    "a | b |---|",
    "@octocat #123 GH-1 :smile: $x$",
    "[click](http://example.com) ![i](x) www.example.com",
    "**bold** _it_ ~~gone~~ # head",
    "[bold red]x[/] [/nothing] :warning:",
    "\x1b]0;title\x07 \x1b[2J \x9b31m \u202eoops",
    "\\ &amp;lt; {0} <!--",
]


def report_with(text):
    frame = f"00001000  /data/libapp.so (run {text}+4)"
    return tombstone(ABORT, frame, lines=[f"Abort message: 'Check failed: {text}'"]).replace(
        "com.example.app", f"app {text}"
    )


def rendered(markdown):
    tokens = PARSER.parse(markdown)
    return [token.type for token in tokens], [child for token in tokens for child in token.children or ()]


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_text_is_inert_in_markdown(text):
    # Past the reader, which would take some of it for a paste's own markup.
    crash = crash_in(report_with("MARK"))
    plain_blocks, plain_spans = rendered(markdown_view.comment(crash))
    hostile = crash_in(json_view.line(crash).replace("MARK", json.dumps(text)[1:-1]))
    blocks, spans = rendered(markdown_view.comment(hostile))
    assert blocks == plain_blocks
    markup = [[span.type for span in some if span.type not in ("text", "code_inline")] for some in (spans, plain_spans)]
    assert markup[0] == markup[1]
    assert not re.search(r"@|#\d|://|www\.|:smile:|\$", "".join(span.content for span in spans if span.type == "text"))
    assert not text.isprintable() or text in "".join(span.content for span in spans)


@pytest.mark.parametrize("form", ["text", "markdown", "json", "jsonl", "sarif"])
def test_no_control_character_gets_through(form):
    done = run("analyze", "-f", form, stdin="".join(map(report_with, HOSTILE)).replace("pid: 812", "pid: 0").encode())
    assert done.returncode == 0
    assert (done.stdout + done.stderr).replace("\n", "").isprintable()


def test_rich_markup_is_shown_as_it_is():
    assert "[bold red]x[/] [/nothing] :warning:" in run("analyze", stdin=report_with(HOSTILE[6]).encode()).stdout


def test_markdown_leads_with_the_verdict_and_folds_a_long_stack():
    markdown = run("analyze", "-f", "markdown", fixture("arm64-recurse")).stdout
    assert re.findall(r"^(?:###|\*\*|<details><summary>)[^*<]*", markdown, re.MULTILINE)[1:5] == [
        "**Evidence",
        "**Next steps",
        "**Stack",
        "<details><summary>All 64 frames",
    ]
    assert markdown.startswith("### `stack-overflow` (confirmed)")


@pytest.mark.parametrize(
    ("options", "uri", "line"),
    [
        (["-s", BINARIES], "file:///src/gemm.cc", 9),
        (["-s", BINARIES, "--source-root", ROOT / "fixtures" / "programs"], "gemm.cc", 9),
        ([], "arm64-dotprod.txt", 1),
    ],
)
def test_sarif_lies_at_the_blamed_line(options, uri, line):
    log = json.loads(
        run("analyze", "-f", "sarif", "arm64-dotprod.txt", *options, cwd=fixture("arm64-dotprod").parent).stdout
    )
    (sarif_run,) = log["runs"]
    (result,) = sarif_run["results"]
    assert (log["version"], result["ruleId"], sarif_run["tool"]["driver"]["rules"][0]["id"]) == (
        "2.1.0",
        "isa-mismatch",
        "isa-mismatch",
    )
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"], place["region"]["startLine"]) == ({"uri": uri}, line)


def test_sarif_escapes_its_own_links_and_placeholders():
    log = json.loads(run("analyze", "-f", "sarif", stdin=report_with("[a](1) {0}").encode()).stdout)
    assert r"\[a\](1) {{0}}" in log["runs"][0]["results"][0]["message"]["text"]


def distinct(crash, number):
    signature = crash.signature._replace(id=hashlib.sha256(b"%d" % number).hexdigest()[:16])
    return replace(crash, signature=signature, source=Source(f"report-{number}.txt"))


def huge_crash(piece):
    text = piece * 5000
    crash = crash_in(report_with("x"))
    frames = [Frame(number, number, module=text, function=f"f{number}") for number in range(300)]
    verdict = Verdict(
        text, "possible", text, [Evidence(text, 1)] * 50, [text] * 50, "https://example.com/" + "a" * 70_000
    )
    crash.process.name = text
    return replace(
        crash,
        source=Source(text),
        message=f"{text}\n" * 30,
        frames=frames,
        blame=299,
        stacks=[Stack("freed", frames[:3])] * 30,
        verdict=verdict,
        alternatives=[verdict] * 20,
        warnings=[Notice("x", text)] * 20,
        java_caller=text,
    )


def assert_is_one_comment(markdown):
    assert len(markdown.replace("\n", "\r\n").encode()) <= 65_536
    # Whatever was left open would swallow a heading that follows.
    tokens = PARSER.parse(markdown + "\n# End")
    assert (tokens[-1].type, tokens[-1].level) == ("heading_close", 0)
    tags = re.findall("</?details>", "".join(token.content for token in tokens if token.type == "html_block"))
    assert tags == ["<details>", "</details>"] * (len(tags) // 2)


@pytest.mark.parametrize("piece", ["x", "`", "\u202e", "@` ", "\U0001f4a5", "</details>"])
def test_a_huge_crash_fits_a_comment_and_says_what_was_cut(piece):
    markdown = markdown_view.comment(huge_crash(piece))
    assert_is_one_comment(markdown)
    assert "-f json" in markdown
    assert "> #299 f299" in markdown


def test_a_cut_stack_says_how_much_is_missing():
    frames = [f"{number:08x}  /data/libapp.so (a_function_with_a_long_name_{number}+4)" for number in range(1000)]
    markdown = run("analyze", "-f", "markdown", stdin=tombstone(ABORT, *frames).encode()).stdout
    assert_is_one_comment(markdown)
    assert ("#199 " in markdown, "#200 " in markdown, "... 800 more lines" in markdown) == (True, False, True)


def crashes_accounted_for(markdown):
    unlisted = re.search(r"Not listed: ([\d,]+) more", markdown)
    shown = re.findall(r"^(?:###|-) `.*` \((?:confirmed|likely|possible)\)", markdown, re.MULTILINE)
    return len(shown) + (int(unlisted[1].replace(",", "")) if unlisted else 0)


@pytest.mark.parametrize("count", [3, 120, 3000])
def test_every_crash_is_shown_or_counted(count):
    reports = "".join(report_with("x").replace("pid: 812", f"pid: {1000 + number}") for number in range(count))
    markdown = run("analyze", "-f", "markdown", stdin=reports.encode()).stdout
    assert_is_one_comment(markdown)
    assert crashes_accounted_for(markdown) == count
    assert ("-f json" in markdown) == (count > 3)


def test_the_longest_list_and_tally_fit():
    crash = crash_in(report_with("x"))
    verdicts = [Verdict(str(number) + "\u202e" * 99, "likely", "s") for number in range(1000)]
    markdown = "".join(
        markdown_view.comments(
            replace(distinct(crash, number), verdict=verdict) for number, verdict in enumerate(verdicts)
        )
    )
    assert_is_one_comment(markdown)
    assert crashes_accounted_for(markdown) == 1000


def test_a_new_bug_is_listed_after_a_flood_of_one():
    crash = crash_in(report_with("x"))
    assert "report-7.txt" in "".join(markdown_view.comments([crash] * 2000 + [distinct(crash, 7)]))


def test_each_crash_is_given_before_the_next_is_read():
    crash = crash_in(report_with("x"))
    written = []

    def crashes():
        for number in range(150):
            yield distinct(crash, number)
            assert f"report-{number}.txt" in written[-1]

    for piece in markdown_view.comments(crashes()):
        written.append(piece)
    assert "### More crashes" in "".join(written)


def test_sarif_has_what_github_requires():
    sarif_run = run_that_github_takes(run("analyze", "-f", "sarif", ROOT / "fixtures" / "reports").stdout)
    assert len(sarif_run["results"]) > 40
    rules = {rule["id"]: rule for rule in sarif_run["tool"]["driver"]["rules"]}
    assert rules["mmap-fault"]["fullDescription"]["text"] == causes()["mmap-fault"].meaning


def test_sarif_describes_every_cause():
    crash = replace(crash_in(report_with("x")), source=Source("", "member"), frames=[], blame=None)
    names = [*causes(), "stale-model", "\u202e" * 2000]
    crashes = [replace(crash, verdict=Verdict(name, link="https://example.com/wiki")) for name in names]
    driver = run_that_github_takes(sarif_view.document(crashes, [], causes()))["tool"]["driver"]
    rules = {rule["id"]: rule for rule in driver["rules"]}
    assert rules["mmap-fault"]["fullDescription"]["text"] == causes()["mmap-fault"].meaning
    assert "https://example.com/wiki" in rules["stale-model"]["help"]["text"]


def test_an_alert_outlasts_a_new_log_and_an_edit():
    crash = crash_in(report_with("x"))
    moved = replace(crash, source=Source("other.log", None, 90), frames=[Frame(0, file="a.c", line=4)])
    results = run_that_github_takes(sarif_view.document([crash, moved, distinct(crash, 1)], []))["results"]
    first, second, other = (result["partialFingerprints"]["primaryLocationLineHash"] for result in results)
    assert first == second != other


def test_sarif_past_the_limit_keeps_the_commonest_bugs_and_counts_the_rest(monkeypatch):
    monkeypatch.setattr(sarif, "MOST_RESULTS", 30)
    crash = crash_in(report_with("x"))
    crashes = [distinct(crash, number) for number in range(200)] + [crash] * 50
    sarif_run = run_that_github_takes(sarif_view.document(crashes, []))
    assert [result["occurrenceCount"] for result in sarif_run["results"]] == [50] + [1] * 29
    assert "with 171 crashes" in json.dumps(sarif_run["invocations"])
