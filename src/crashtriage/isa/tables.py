"""What is known of the architectures, apart from decoding. Each table is loaded on first use."""

import json
import os
import tomllib
from functools import cache
from typing import Any, NamedTuple

# By family, the baseline that a build for every machine has to keep to.
OLDEST_CPUS = {"arm64": "armv8-a", "arm": "armv7-a", "x86": "x86-64"}


class Extension(NamedTuple):
    """An entry of an extensions-*.toml, whose head explains the fields."""

    name: str
    title: str
    level: str
    flag: str
    check: str
    cpuinfo: str | None = None
    hints: tuple[str, ...] = ()
    assumed: bool = False


def family_of(arch: str | None) -> str | None:
    """x86 and x86-64 have the same extensions; ARM's two architectures do not."""
    return {"arm64": "arm64", "arm": "arm", "x86": "x86", "x86_64": "x86"}.get(arch or "")


@cache
def table(name: str) -> dict[str, Any]:
    """A file in data/."""
    with open(os.path.join(os.path.dirname(__file__), "data", name), "rb") as file:
        loaded: dict[str, Any] = json.load(file) if name.endswith(".json") else tomllib.load(file)
    return loaded


@cache
def extensions(family: str) -> dict[str, Extension]:
    return {name: Extension(name, **fields) for name, fields in table(f"extensions-{family}.toml").items()}
