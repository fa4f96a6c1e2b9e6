"""Reads documents into crashes. The documents of one call are one input, within which copies are merged."""

import itertools
import time
from collections.abc import Iterable, Iterator

from crashtriage import limits
from crashtriage.errors import InputError
from crashtriage.model import Crash, Source
from crashtriage.reports import protobuf
from crashtriage.reports.inputs import Document, OnError, is_packed, open_bytes
from crashtriage.reports.ledger import Ledger
from crashtriage.reports.scanner import Scanner, utf8_chunks
from crashtriage.reports.splitter import Report

_LONGEST_STEP_SECONDS = 0.05


def read_documents(documents: Iterable[Document], on_error: OnError) -> Iterator[Crash]:
    """On Ctrl-C, gives what was found before it raises."""
    ledger = Ledger()
    try:
        for document in documents:
            for report in _reports(document, on_error):
                yield from ledger.add(report)
    except KeyboardInterrupt:
        yield from ledger.finish()
        raise
    yield from ledger.finish()


def read_pipe(source: Source, chunks: Iterator[bytes], on_error: OnError, *, live: bool) -> Iterator[Crash]:
    """With `live`, gives each crash once its report has gone quiet, without waiting for the end."""
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) >= 4:
            break
    chunks = itertools.chain([head], chunks)
    if is_packed(head) or protobuf.is_tombstone(head):
        if (data := _whole(source, chunks, limits.NESTED_ARCHIVE_BYTES, on_error)) is not None:
            yield from read_documents(open_bytes(source, data, on_error), on_error)
        return
    scanner, ledger = Scanner(source), Ledger(is_pipe=True)
    # The clock stands while a crash is analysed and printed, or that delay would end reports that go on.
    waited, interrupt = 0.0, None
    try:
        since = time.monotonic()
        for chunk in utf8_chunks(chunks):
            began = time.monotonic()
            waited += began - since
            reports = [*scanner.feed(chunk, waited), *(scanner.expire(waited) if live else ())]
            waited += min(time.monotonic() - began, _LONGEST_STEP_SECONDS)
            for report in reports:
                yield from ledger.add(report)
            if live:
                yield from ledger.expire(
                    waited, {crash.process.pid for crash in scanner.unfinished() if crash.process.pid}
                )
            since = time.monotonic()
    except KeyboardInterrupt as error:
        interrupt = error
    for report in scanner.finish(waited):
        yield from ledger.add(report)
    yield from ledger.finish()
    if interrupt:
        raise interrupt


def _reports(document: Document, on_error: OnError) -> Iterator[Report]:
    head = next(document.chunks, b"")
    chunks = itertools.chain([head], document.chunks)
    if protobuf.is_tombstone(head):
        if (data := _whole(document.source, chunks, limits.PROTOBUF_BYTES, on_error)) is not None:
            try:
                yield Report(protobuf.read_tombstone(document.source, data))
            except ValueError as error:
                on_error(InputError(document.source.name, str(error)))
        return
    scanner = Scanner(document.source)
    for chunk in utf8_chunks(chunks):
        yield from scanner.feed(chunk)
    yield from scanner.finish()


def _whole(source: Source, chunks: Iterator[bytes], most: int, on_error: OnError) -> bytes | None:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > most:
            on_error(InputError(source.name, f"it is larger than the limit of {most >> 20} MB"))
            return None
    return bytes(data)
