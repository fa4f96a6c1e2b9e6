"""Tells what an input is from its first bytes. This is the only place that does."""

import itertools
import re
from collections.abc import Iterator
from typing import Literal

from crashtriage.inputs.encoding import utf8_chunks

Kind = Literal[
    "gzip", "bzip2", "xz", "zstd", "zip", "tar", "7z", "rar", "lz4", "lzip", "compress",
    "core", "elf", "minidump", "journal", "protobuf-tombstone", "verdicts", "json-report", "text",
]  # fmt: skip
COMPRESSED: tuple[Kind, ...] = ("gzip", "bzip2", "xz", "zstd", "lz4")
# These are only recognized, so that they are refused and not taken for text that holds no crash.
UNSUPPORTED_ARCHIVES: tuple[Kind, ...] = ("7z", "rar", "lzip", "compress")
ARCHIVES: tuple[Kind, ...] = (*COMPRESSED, "zip", "tar", *UNSUPPORTED_ARCHIVES)
DUMPS: tuple[Kind, ...] = ("core", "minidump")
# What to say to a user who names a file of these kinds. Among other files, it is passed over.
NO_REPORTS: dict[Kind | None, str] = {
    "elf": "this is an ELF file, but no core; give a library with -s, or start a program with `crashtriage run`",
    "journal": "this is the journal's own format; give the output of `journalctl --file`",
}

_HEAD_BYTES = 12
_ELF_HEAD_BYTES = 18
_MAGIC: dict[Kind, bytes] = {
    "gzip": rb"\x1f\x8b\x08",
    "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
    # The second is the older .lzma, at its default settings.
    "xz": rb"\xfd7zXZ\x00|\x5d\x00\x00..\xff{8}",
    # A file may begin with a skippable frame, as pzstd's do.
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "zip": rb"PK\x03\x04|PK\x05\x06",
    "tar": rb".{257}ustar(?:\x0000|  \x00)",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "rar": rb"Rar!\x1a\x07",
    "lz4": rb"\x04\x22\x4d\x18",
    "lzip": rb"LZIP\x01",
    "compress": rb"\x1f\x9d",
    "core": rb"\x7fELF.{12}(?:\x04\x00|\x00\x04)",
    "elf": rb"\x7fELF",
    "minidump": rb"MDMP\x93\xa7",
    "journal": rb"LPKSHHRH",
    # A protobuf has no magic number. A tombstone begins with its architecture (field 1) and its fingerprint (field 2),
    # or with the fingerprint alone if the architecture is 0.
    "protobuf-tombstone": rb"\x08[\x01-\x05]\x12|\x12[\x07-\xff]\x01?[ -~]{7}",
}
_magic = re.compile(b"|".join(b"(%s)" % pattern for pattern in _MAGIC.values()), re.DOTALL)
# The first key of our own JSON, or the first after a tool such as `jq -S` has sorted them.
_verdicts = re.compile(rb'\s*\{\s*"(?:schem|crashes|access)')
# The header of Apple's .ips, and the first key of Sentry's event.
_json_report = re.compile(rb'\{[^\n]{0,2000}"bug_type":"\d{3}"|\{\s*"event_id": ?"[0-9a-f]{32}",\s*"project":')


def binary_kind(head: bytes) -> Kind | None:
    """None for anything that is to be read as text."""
    found = _magic.match(head)
    return list(_MAGIC)[found.lastindex - 1] if found and found.lastindex else None


def identify(chunks: Iterator[bytes]) -> tuple[Kind, Iterator[bytes]]:
    """The kind of an input, and the whole input again: as UTF-8, unless it is binary."""
    head, chunks = _peeked(chunks)
    if kind := binary_kind(head):
        return kind, chunks
    head, chunks = _peeked(utf8_chunks(chunks))
    if _json_report.match(head):
        return "json-report", chunks
    return "verdicts" if _verdicts.match(head) else "text", chunks


def _peeked(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    head = b""
    for chunk in chunks:
        head += chunk
        enough = _ELF_HEAD_BYTES if head.startswith(b"\x7fELF") else _HEAD_BYTES
        # A live pipe may say `Aborted`, and nothing more for hours.
        if len(head) >= enough or (head[:1].isalpha() and head.endswith(b"\n")):
            break
    return head, itertools.chain([head], chunks)
