import sys
from typing import IO, Any

import click

from crashtriage.cli import status, streams
from crashtriage.cli.reading import Reading, reading_options
from crashtriage.output import group_view, group_wording
from crashtriage.output.wording import counted


@click.command(short_help="Rank the distinct bugs among many reports.")
@click.option(
    "-f", "--format", "form", type=click.Choice(("text", "json")), default="text", help="The format of the output."
)
@click.option("--json", "as_json", is_flag=True, help="Short for -f json.")
@reading_options
def group(form: str, as_json: bool, **options: Any) -> None:
    """Rank the distinct bugs among many reports, and say what the members of each have in common.

    An INPUT is whatever `analyze` takes, its own JSON and JSONL included.

    \b
    Examples:
      crashtriage group crashes/ -s app/build
      crashtriage group shard-*.jsonl --json
    """
    from crashtriage.fleet.grouping import Grouping
    from crashtriage.output.terminal import console_for

    reading, grouping = Reading("group", **options), Grouping()
    with status.progress() as progress:
        for crash in reading.crashes(live=False):
            grouping.add(crash)
            reading.warn(crash, only=("unreadable-binary", "build-id-mismatch", "debuginfod-failed"))
            progress(f"{counted(reading.count, 'crash', 'crashes')} read; now {crash.source.name}")
    groups, notes = grouping.groups(), group_wording.notes(grouping.scattered())
    for found in groups:
        group_wording.describe(found)

    def write(stream: IO[str], form: str) -> None:
        if form == "json":
            stream.write(group_view.document(groups, notes, reading.errors))
        else:
            group_view.show(console_for(stream), groups, notes)

    form = "json" if as_json else form
    if reading.file:
        write(reading.file.stream, form)
        reading.file.save()
    with streams.printing():
        write(sys.stdout, "text" if reading.file else form)
    reading.leave()
