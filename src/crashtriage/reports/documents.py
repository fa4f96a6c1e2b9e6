"""Reads documents into crashes. The documents of one call are one input, within which copies are merged."""

import itertools
import time
from collections.abc import Iterable, Iterator

from crashtriage import limits
from crashtriage.encoding import utf8_chunks
from crashtriage.errors import InputError, our_fault
from crashtriage.model import Crash, Source
from crashtriage.reports import protobuf, stored
from crashtriage.reports.inputs import Document, OnError, is_packed, open_bytes
from crashtriage.reports.ledger import Ledger
from crashtriage.reports.scanner import Scanner
from crashtriage.reports.splitter import Report

_HEAD_BYTES = 12
_LONGEST_STEP_SECONDS = 0.05


def read_documents(documents: Iterable[Document], on_error: OnError) -> Iterator[Crash]:
    """On Ctrl-C, gives what was found before it raises."""
    ledger = Ledger()
    try:
        for document in documents:
            try:
                yield from _read_document(document, ledger, on_error)
            except InputError:
                raise
            except Exception as error:
                on_error(our_fault(document.source.name, error))
    except KeyboardInterrupt:
        yield from ledger.finish()
        raise
    yield from ledger.finish()


def read_pipe(source: Source, chunks: Iterator[bytes], on_error: OnError, *, live: bool) -> Iterator[Crash]:
    """With `live`, gives each crash once its report has gone quiet, without waiting for the end."""
    head, chunks = _peeked(chunks)
    if is_packed(head) or protobuf.is_tombstone(head):
        if (data := _whole(source, chunks, limits.NESTED_ARCHIVE_BYTES, on_error)) is not None:
            yield from read_documents(open_bytes(source, data, on_error), on_error)
        return
    head, chunks = _peeked(utf8_chunks(chunks))
    if stored.is_stored(head):
        yield from stored.read_stored(source, chunks, on_error)
        return
    scanner, ledger = Scanner(source), Ledger(is_pipe=True)
    # The clock stands while a crash is analysed and printed, or that delay would end reports that go on.
    waited, interrupt = 0.0, None
    try:
        since = time.monotonic()
        for chunk in chunks:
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


def _read_document(document: Document, ledger: Ledger, on_error: OnError) -> Iterator[Crash]:
    source = document.source
    head, chunks = _peeked(document.chunks)
    if protobuf.is_tombstone(head):
        if (data := _whole(source, chunks, limits.PROTOBUF_BYTES, on_error)) is not None:
            try:
                yield from ledger.add(Report(protobuf.read_tombstone(source, data)))
            except ValueError as error:
                on_error(InputError(source.name, str(error)))
        return
    head, chunks = _peeked(utf8_chunks(chunks))
    if stored.is_stored(head):
        yield from stored.read_stored(source, chunks, on_error)
        return
    scanner = Scanner(source)
    for report in itertools.chain((report for chunk in chunks for report in scanner.feed(chunk)), scanner.finish()):
        yield from ledger.add(report)


def _peeked(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Enough of the start to tell what kind of input this is, and the whole input again."""
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) >= _HEAD_BYTES:
            break
    return head, itertools.chain([head], chunks)


def _whole(source: Source, chunks: Iterator[bytes], most: int, on_error: OnError) -> bytes | None:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > most:
            on_error(InputError(source.name, f"it is larger than the limit of {most >> 20} MB"))
            return None
    return bytes(data)
