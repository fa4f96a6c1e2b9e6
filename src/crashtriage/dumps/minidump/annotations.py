"""The abort message among Crashpad's annotations. The others are the program's own data, and are not read."""

import struct
from collections.abc import Iterator
from itertools import islice

from crashtriage import limits
from crashtriage.dumps.minidump import streams
from crashtriage.dumps.minidump.streams import Streams

# Bionic's, and the failed CHECK or the fatal log line of Chromium.
_KEYS = ("abort_message", "LOG_FATAL")
_LIST_BYTES = 1 << 16


def abort_message(dump: Streams) -> str | None:
    for key, value in islice(_annotations(dump), 16 * limits.REPORT_ITEMS):
        if dump.string(key, "utf-8") in _KEYS:
            return dump.string(value, "utf-8").strip() or None
    return None


def _annotations(dump: Streams) -> Iterator[tuple[int, ...]]:
    """Where the key and the value of each are: those of the process, and then those of each module."""

    def rows(size: int, offset: int, layout: str) -> Iterator[tuple[int, ...]]:
        return dump.rows(dump.read(offset, min(size, _LIST_BYTES)), layout)

    if not (info := dump.stream(streams.CRASHPAD)):
        return
    own_size, own_offset, modules_size, modules_offset = struct.unpack_from("<36x4I", info)
    yield from rows(own_size, own_offset, "<II")
    for (offset,) in islice(rows(modules_size, modules_offset, "<8xI"), limits.REPORT_ITEMS):
        simple_size, simple_offset, objects_size, objects_offset = struct.unpack("<12x4I", dump.read(offset, 28))
        yield from rows(simple_size, simple_offset, "<II")
        yield from rows(objects_size, objects_offset, "<I4xI")
