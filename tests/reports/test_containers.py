import gzip

import pytest
from support import COMPRESSORS, crash_in, crashes_in, tarred, text_of, verdict_of, zipped

from crashtriage import Analyzer, InputError

TOMBSTONE = text_of("arm64-dotprod")
TEXT = crash_in(TOMBSTONE)


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Protobuf's wire format, from pairs of a field's number and its value."""
    encoded = b""
    for number, value in fields:
        value = value.encode() if isinstance(value, str) else value
        is_number = isinstance(value, int)
        encoded += varint(number << 3 | (0 if is_number else 2)) + (
            varint(value) if is_number else varint(len(value)) + value
        )
    return encoded


def protobuf_twin(arch=1):
    frames = [(4, message((1, f.pc), (4, f.function or ""), (6, f.path), (8, f.build_id))) for f in TEXT.frames]
    dump = message((1, "pc"), (3, TEXT.pc - TEXT.code.pc_index), (4, TEXT.code.data))
    thread = message((2, b"run\xffner"), (3, message((1, "pc"), (2, TEXT.pc))), *frames, (5, dump))
    signal = message((1, 4), (2, "SIGILL"), (3, 1), (4, TEXT.signal.code), (8, 1), (9, TEXT.signal.fault_address))
    return message(
        *([(1, arch)] if arch else []),
        (2, TEXT.device.fingerprint),
        (5, TEXT.process.pid),
        (6, TEXT.process.tid),
        (10, signal),
        (16, message((1, 1), (2, message((4, message((1, 16), (6, "/idle.so"))))))),
        (16, message((1, TEXT.process.tid), (2, thread))),
        (1000, "a vendor's field"),
    )


def test_a_protobuf_tombstone_reads_like_its_text():
    crash = crash_in(protobuf_twin())
    assert [frame.pc for frame in crash.frames] == [frame.pc for frame in TEXT.frames]
    assert (verdict_of(crash), crash.instruction.text, crash.signature) == (
        verdict_of(TEXT),
        TEXT.instruction.text,
        TEXT.signature,
    )
    assert crash.process.thread == "run\ufffdner"


def test_a_protobuf_with_no_architecture_is_32_bit_arm():
    assert crash_in(protobuf_twin(arch=0)).arch == "arm"


def test_in_a_bugreport_the_log_the_tombstone_and_its_twin_are_one_crash():
    logged = "".join(f"F/DEBUG   (  900): {line}\n" for line in TOMBSTONE.partition("      #03")[0].splitlines())
    report = zipped(
        {
            "bugreport-one.txt": logged,
            "FS/data/tombstones/tombstone_00": TOMBSTONE,
            "FS/data/tombstones/tombstone_00.pb": protobuf_twin(),
            "FS/data/tombstones/tombstone_01.gz": gzip.compress(text_of("arm64-trap").encode()),
            "screenshot.png": bytes(range(256)),
        }
    )
    assert [(crash.source.member, len(crash.frames)) for crash in crashes_in(report)] == [
        ("FS/data/tombstones/tombstone_00", len(TEXT.frames)),
        ("FS/data/tombstones/tombstone_01.gz", 5),
    ]


def test_in_a_folder_only_twins_are_merged(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "tombstone_00").write_text(TOMBSTONE)
    (tmp_path / "tombstone_00.pb").write_bytes(protobuf_twin())
    (tmp_path / "deep" / "copy.txt.gz").write_bytes(gzip.compress(TOMBSTONE.encode("utf-16")))
    assert [crash.source.path for crash in crashes_in(tmp_path)] == [
        str(tmp_path / "tombstone_00"),
        str(tmp_path / "deep" / "copy.txt.gz"),
    ]


def test_a_log_tail_in_a_tombstone_file_adds_no_crash():
    tail = "--------- log main\n12-25 10:00:00.000    77    77 F libc    : Fatal signal 6 (SIGABRT), code -6 in tid 77 (x), pid 77 (x)\n"
    assert len(crashes_in(TOMBSTONE + tail)) == 1


@pytest.mark.parametrize(
    ("data", "found"),
    [
        (gzip.compress((TOMBSTONE + "".join(f"line {n}\n" for n in range(9000))).encode())[:-900], 1),
        (zipped({"a.txt": TOMBSTONE})[:-30], 0),
        (protobuf_twin()[:300], 0),
    ],
    ids=["gzip", "zip", "protobuf"],
)
def test_a_cut_container_is_an_error_and_gives_what_came_before_the_cut(data, found):
    errors = []
    assert len(list(Analyzer(on_error=errors.append).text(data))) == found
    assert ["cut short" in error.text for error in errors] == [True]
    with pytest.raises(InputError):
        crashes_in(data)


def test_an_archive_on_a_pipe():
    data = gzip.compress(TOMBSTONE.encode())
    assert len(list(Analyzer().stream(iter([data[:2], b"", data[2:]])))) == 1


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
def test_a_compressed_log_or_tar_is_opened(compress):
    assert crash_in(compress(TOMBSTONE.encode())).signature == TEXT.signature
    assert crash_in(compress(tarred({"logs/crash.txt": TOMBSTONE}))).source.member == "logs/crash.txt"


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
def test_a_compressed_log_that_is_cut_short_is_an_error_and_not_a_clean_log(compress):
    with pytest.raises(InputError):
        crashes_in(compress(TOMBSTONE.encode())[:40])


@pytest.mark.parametrize("start", [b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07", b"LZIP\x01"])
def test_an_archive_that_is_not_read_is_refused_by_name(start):
    with pytest.raises(InputError, match="format is not read; unpack the file first"):
        crashes_in(start + bytes(range(200)))


@pytest.mark.parametrize("count", [1, 2, 3, 4, 4096, 3_000_001])
def test_a_log_that_begins_with_nuls_reads_like_a_clean_one(count):
    assert crash_in(bytes(count) + TOMBSTONE.encode()).signature == TEXT.signature


def test_a_protobuf_tombstones_later_cause_has_stacks_of_its_own():
    def cause(text, function):
        heap = message((4, message((1, 16), (4, function), (6, "/data/libapp.so"))))
        return 15, message((1, text), (2, message((3, heap))))

    causes = cause("[MTE]: Buffer Overflow, 0 bytes right of", "grow"), cause("[MTE]: Use After Free, 0 bytes", "old")
    crash = crash_in(protobuf_twin() + message(*causes))
    assert [(role, frames[0].function) for role, frames in crash.stacks] == [
        ("allocated", "grow"),
        ("allocated-2", "old"),
    ]


@pytest.mark.parametrize("kind", ["xz", "bz2"])
def test_every_stream_of_a_file_is_read_and_a_damaged_one_is_an_error(kind):
    first, second = (COMPRESSORS[kind](text_of(name).encode()) for name in ("arm64-trap", "asan-freed"))
    assert len(crashes_in(first + bytes(20_000) + second + bytes(4))) == 2
    errors = []
    crashes = list(Analyzer(on_error=errors.append).text(first + second[:5] + bytes(8) + second[13:]))
    assert (len(crashes), ["damaged" in error.text for error in errors]) == (1, [True])
