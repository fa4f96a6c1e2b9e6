"""Markdown, SARIF and redaction."""

import json
import re

import pytest
from markdown_it import MarkdownIt
from support import BINARIES, ROOT, checked, crash_in, fixture, run, text_of, tombstone

from crashtriage.output import json_view, markdown_view
from crashtriage.redaction import redact_text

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
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": uri},
        "region": {"startLine": line},
    }


def test_sarif_escapes_its_own_links_and_placeholders():
    log = json.loads(run("analyze", "-f", "sarif", stdin=report_with("[a](1) {0}").encode()).stdout)
    assert r"\[a\](1) {{0}}" in log["runs"][0]["results"][0]["message"]["text"]


SECRETS = {
    "/home/jdoe/src/a.c": "jdoe",
    r"C:\Users\Jo Doe\src\a.c": "Doe",
    "/Users/jdoe": "jdoe",
    "mail jo.doe+x@example.co.uk.": "doe",
    "peer 192.0.2.17:443": "192.0.2.17",
    "peer [2001:db8::17]:443": "db8",
    "ro.serialno=R58M12ABCDE": "R58M",
    "serial R58M12ABCDE": "R58M",
    "wlan 02:00:5e:10:00:01": "5e:10",
    "Authorization: Bearer abcdefghijklmnop": "abcdefgh",
    '{"api_key": "hunter2"}': "hunter2",
    "https://jo:hunter2@example.com/?access_token=abc123": "hunter2",
    "ghp_" + "a1" * 18: "a1a1",
}


@pytest.mark.parametrize("form", ["text", "json", "markdown", "sarif"])
def test_redaction_reaches_every_field(form):
    reports = "".join(report_with(text).replace("812", str(pid)) for pid, text in enumerate(SECRETS, 100)).encode()
    assert run("analyze", "--json", stdin=reports).stdout.count("hunter2") > 4
    output = run("analyze", "-f", form, "--redact", stdin=reports).stdout
    assert [secret for secret in SECRETS.values() if secret in output] == []


@pytest.mark.parametrize(
    "text",
    [
        "/vendor/lib64/android.hardware.media.c2@1.0-service.so",
        "/data/dalvik-cache/arm/data@app@com.example-1@base.apk@classes.dex system@framework@boot.oat",
        "memcpy@GLIBC_2.14 libfoo.so.1.2.3.4 pkg-2.7.3.4 68.0.3440.91",
        "Face::add(ab::cd) Parser::token::next() 10:14:07 a.cc:12:34",
        "Scudo ERROR: invalid chunk state when deallocating address 0x200000743a9d1e80",
    ],
)
def test_redaction_keeps_what_a_diagnosis_needs(text):
    assert redact_text(text) == text


def test_redaction_changes_neither_verdict_nor_signature():
    report = text_of("gdb-assert").replace("bugs.cc", "/home/jdoe/.cache/_bazel_jdoe/bugs.cc")
    plain, redacted = (checked(json_view.line(crash_in(report, redact=redact))) for redact in (False, True))
    assert "jdoe" not in json.dumps(redacted)
    assert redacted == json.loads(json.dumps(plain).replace("jdoe", "<user>"))
