import os
import sys
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING, Any

import click

from crashtriage.cli import streams
from crashtriage.cli.reading import Command, Reading, reading_options
from crashtriage.errors import InputError
from crashtriage.model import Crash
from crashtriage.output import json_view

if TYPE_CHECKING:
    from crashtriage.output.text_pages import TextPages

_FORMATS = ("text", "json", "jsonl", "markdown", "reply", "sarif")
# These are written whole, once the inputs have ended.
DOCUMENTS = ("json", "reply", "sarif")
_FORMAT_OPTIONS = (
    click.option(
        "-f", "--format", "form", type=click.Choice(_FORMATS), default="text", help="The format of the output."
    ),
    click.option("--json", "as_json", is_flag=True, help="Short for -f json."),
    click.option("--full", is_flag=True, help="Fold nothing in the text view: every crash, stack and frame."),
)


def format_options(command: Command) -> Command:
    for option in reversed(_FORMAT_OPTIONS):
        command = option(command)
    return command


@click.command(short_help="Name the cause of each crash in a report, a log or a dump.")
@format_options
@reading_options
def analyze(form: str, as_json: bool, full: bool, **options: Any) -> None:
    """Name the cause of each crash in tombstones, logcat, debugger sessions, sanitizer reports, cores and minidumps.

    An INPUT is a file, a folder, or an archive such as a bugreport. With none, or with -, standard input is read.

    \b
    Examples:
      crashtriage analyze tombstone.txt -s libfoo.so --cpu sdm835
      crashtriage analyze core.1234
      adb logcat | crashtriage analyze --process 'com.example.*'
      crashtriage analyze bugreport.zip -f markdown --redact
      crashtriage analyze issue.md -f reply

    Exits with 0 if a crash was found, 1 if none was, and 2 if an input could not be read.
    """
    form = "json" if as_json else form
    reading = Reading("analyze", **options)
    file = reading.file
    crashes = _warned(reading, live=form not in DOCUMENTS or file is not None)
    if not file:
        for piece in pieces(form, crashes, reading.errors, sys.stdout, full=full, live=reading.reads_a_pipe):
            with streams.printing(on_reader_gone=reading.stop):
                sys.stdout.write(piece)
        reading.leave()
    # A live log may end only with a kill, so each verdict is saved as it comes.
    saves_each = form not in DOCUMENTS and reading.reads_a_pipe
    shown = _shown(crashes, _pages(sys.stdout, full, reading.reads_a_pipe))
    for piece in pieces(form, shown, reading.errors, file.stream, full=full, live=reading.reads_a_pipe):
        file.stream.write(piece)
        if saves_each:
            file.save()
    # Where nothing could be read, an empty file would only take the place of an earlier result.
    if form in DOCUMENTS or reading.count or not reading.errors or not os.path.exists(file.path):
        file.save()
    reading.leave()


def pieces(
    form: str, crashes: Iterator[Crash], errors: list[InputError], stream: IO[str], *, full: bool, live: bool = False
) -> Iterable[str]:
    """The output, in pieces that are each whole. `stream` decides the text view's colours and width."""
    if form == "json":
        return [json_view.document(crashes, errors)]
    if form == "jsonl":
        return map(json_view.line, crashes)
    if form == "sarif":
        from crashtriage.output import sarif_view
        from crashtriage.rules.advice import in_general
        from crashtriage.rules.catalogue import causes

        explanations = {name: cause._replace(advice=in_general(cause.advice)) for name, cause in causes().items()}
        return [sarif_view.document(crashes, errors, explanations)]
    if form == "markdown":
        from crashtriage.output import markdown_view

        return markdown_view.comments(crashes)
    if form == "reply":
        from crashtriage.output import reply_view

        return [reply_view.reply(crashes)]
    return _text(crashes, _pages(stream, full, live))


def _warned(reading: Reading, live: bool) -> Iterator[Crash]:
    """Prints each crash's warnings after it has been handed on."""
    for crash in reading.crashes(live=live):
        yield crash
        reading.warn(crash)


def _text(crashes: Iterator[Crash], pages: "TextPages") -> Iterator[str]:
    yield from map(pages.add, crashes)
    yield pages.finish()


def _shown(crashes: Iterator[Crash], pages: "TextPages") -> Iterator[Crash]:
    """Prints the text view as the crashes pass."""
    for crash in crashes:
        with streams.printing():
            sys.stdout.write(pages.add(crash))
        yield crash
    with streams.printing():
        sys.stdout.write(pages.finish())


def _pages(stream: IO[str], full: bool, live: bool) -> "TextPages":
    from crashtriage.output.text_pages import TextPages

    return TextPages(stream, live=live, full=full)
