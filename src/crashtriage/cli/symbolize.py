import sys
from typing import IO

import click

from crashtriage.cli import status, streams
from crashtriage.errors import CrashtriageError, reason


@click.command(short_help="Copy a log, with function, file and line under each frame.")
@click.argument("report", required=False, metavar="[INPUT]")
@click.option(
    "-s",
    "--symbols",
    "-sym",
    "--sym",
    multiple=True,
    required=True,
    metavar="PATH",
    help="A library, a Breakpad .sym file, a folder, or an APK, AAB, AAR, wheel, zip, .deb or .tgz. Repeatable.",
)
@click.option("-i", "-dump", "--dump", "dump", metavar="FILE", help="The input, as ndk-stack names it.")
def symbolize(report: str | None, symbols: tuple[str, ...], dump: str | None) -> None:
    """Copy a log, with function, file, line and inlines under each frame. Every other line is kept as it is.

    \b
    Examples:
      adb logcat | crashtriage symbolize -s app/build
      crashtriage symbolize -sym obj/local/arm64-v8a -dump tombstone.txt
    """
    from crashtriage.annotation import annotated

    if report and dump:
        raise click.UsageError("give one input, either as INPUT or with -i")
    with _opened(report or dump) as stream:
        for piece in annotated(stream, list(symbols), lambda text: status.say("warning", text)):
            sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()


def _opened(path: str | None) -> IO[bytes]:
    if path is None:
        streams.require_piped_input("symbolize")
    try:
        return open(streams.stdin_descriptor() if path in (None, "-") else path or "", "rb", buffering=0)
    except OSError as error:
        raise CrashtriageError(f"{path}: {reason(error)}") from error
