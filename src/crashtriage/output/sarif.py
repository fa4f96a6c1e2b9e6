"""The parts of a SARIF 2.1.0 log, as GitHub's code scanning takes them."""

import json
import re
from urllib.parse import quote

from crashtriage import __version__
from crashtriage.model.json_shapes import Json
from crashtriage.output.wording import inert

# GitHub refuses a run with more.
MOST_RESULTS = 25_000


def log(rules: list[Json], results: list[Json], errors: list[str], warnings: list[str]) -> str:
    notifications = [{"level": "error", "message": message(text)} for text in errors]
    notifications += [{"level": "warning", "message": message(text)} for text in warnings]
    run = {
        "tool": {"driver": {"name": "crashtriage", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": not errors, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    whole = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(whole, indent=2) + "\n"


def rule(name: str, title: str, meaning: str, advice: list[str]) -> Json:
    return {
        "id": name,
        "shortDescription": message(title),
        "fullDescription": message(meaning),
        "help": message(meaning, *advice),
    }


def logical(function: str | None) -> Json:
    return {"logicalLocations": [{"fullyQualifiedName": function, "kind": "function"}]} if function else {}


def physical(path: str, line: int | None, length: int = 1) -> Json:
    """GitHub asks for a whole region, so what is not known of it is the first line, and the first character."""
    line = max(line or 1, 1)
    region = {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": length + 1}
    return {"physicalLocation": {"artifactLocation": {"uri": uri(path) or "unknown"}, "region": region}}


def uri(path: str) -> str:
    path = re.sub(r"^(?:\./)+", "", path.replace("\\", "/"))
    if re.match("[A-Za-z]:/", path):
        drive, rest = path[:2], path[2:]
        return f"file:///{drive}{quote(rest, errors='replace')}"
    encoded = quote(path, errors="replace")
    return f"file:///{encoded.lstrip('/')}" if path.startswith("/") else encoded


def message(*lines: str) -> Json:
    """Even plain text in SARIF has links in square brackets, and placeholders in braces."""
    text = re.sub(r"[\[\]\\]", r"\\\g<0>", "\n".join(map(inert, lines)))
    return {"text": text.replace("{", "{{").replace("}", "}}")}
