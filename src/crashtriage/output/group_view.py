"""Groups of crashes as text and as JSON."""

import json
import re
from typing import TYPE_CHECKING

from crashtriage.errors import InputError
from crashtriage.model import Group, Notice
from crashtriage.output.json_view import SCHEMA_VERSION, Json, errors_json
from crashtriage.output.wording import counted

if TYPE_CHECKING:
    from rich.console import Console

_TRAITS = {"device": "devices", "os_version": "Android", "build": "builds"}
_VALUES_SHOWN = 4


def document(groups: list[Group], notes: list[Notice], errors: list[InputError]) -> str:
    noted = [{"kind": kind, "text": text} for kind, text in notes]
    return (
        json.dumps(
            {
                "schema_version": SCHEMA_VERSION,
                "groups": list(map(_group, groups)),
                "notes": noted,
                "errors": errors_json(errors),
            },
            indent=2,
        )
        + "\n"
    )


def _group(group: Group) -> Json:
    return {
        "signature": group.signature,
        "title": f"{group.cause} in {group.function}" if group.function else f"{group.cause}: {group.summary}",
        "cause": group.cause,
        "count": group.count,
        "function": group.function,
        "devices": group.seen("device"),
        "os_versions": group.seen("os_version"),
        "builds": group.seen("build"),
        "shared": group.shared,
        "sources": group.sources,
    }


def show(console: "Console", groups: list[Group], notes: list[Notice]) -> None:
    from crashtriage.output.terminal import hang, styled

    if not groups:
        return
    total = sum(group.count for group in groups)
    console.print(styled((f"{counted(total, 'crash', 'crashes')}, {counted(len(groups), 'distinct bug')}", "bold")))
    for kind, text in notes:
        hang(console, "", styled((f"{kind}: ", "bold yellow"), text))
    width = max(len(group.cause) for group in groups)
    console.print()
    console.print(styled((f"{'count':>6}  {'cause':<{width}}  blamed function", "dim")))
    for group in groups:
        hang(
            console,
            styled((f"{group.count:>6}  ", "bold"), (f"{group.cause:<{width}}  ", "bold red")),
            styled(group.function or group.summary),
        )
        seen = [
            f"{label}: {_some(values)}"
            for trait, label in _TRAITS.items()
            if len(values := group.seen(trait)) > (group.count > 1 and group.traits[trait].total() == group.count)
        ]
        for line in ("; ".join([*group.shared, *seen]), f"example: {group.sources[0]}, signature {group.signature}"):
            if line:
                hang(console, " " * 8, styled((_with_short_ids(line), "dim")))


def _some(values: list[str]) -> str:
    return ", ".join(values[:_VALUES_SHOWN]) + f" and {len(values) - _VALUES_SHOWN} more" * (
        len(values) > _VALUES_SHOWN
    )


def _with_short_ids(text: str) -> str:
    return re.sub(r"(?<=build )[0-9a-f]{17,}|(?<=[:,] )[0-9a-f]{17,}\b", lambda build: build[0][:8], text)
