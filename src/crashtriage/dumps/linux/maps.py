"""The text of /proc/PID/maps."""

import re
from itertools import islice

from crashtriage import limits
from crashtriage.model import Mapping

_entry = re.compile(
    r"^(?P<start>[0-9a-f]{1,16})-(?P<end>[0-9a-f]{1,16}) (?P<permissions>[rwx-]{3}). (?P<offset>[0-9a-f]{1,16})"
    r" \S++ \d++ *+(?P<name>.*)",
    re.MULTILINE,
)


def mappings_in(maps: bytes) -> list[Mapping]:
    entries = islice(_entry.finditer(maps.decode("utf-8", "replace")), limits.MAPPINGS)
    return [
        Mapping(
            int(each["start"], 16), int(each["end"], 16), each["permissions"], int(each["offset"], 16), each["name"]
        )
        for each in entries
    ]
