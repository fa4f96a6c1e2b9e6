"""A dump as people hold it: compressed, in an archive, on a pipe, cut short or damaged."""

import gzip
import random
import struct

import lz4.frame
import pytest
from recorded_dumps import NO_SYSROOT, PROGRAM, bytes_of, crash_of
from support import COMPRESSORS, checked, fixture, run, warnings_of, zipped

import crashtriage
from crashtriage import InputError

NULL = "x86_64/null.core"
PACKERS = COMPRESSORS | {"lz4": lz4.frame.compress, "zip": lambda data: zipped({"core": COMPRESSORS["zst"](data)})}


def with_last_segment_of(size):
    """The core, whose last segment in the file claims this size."""
    core = bytearray(bytes_of(NULL))
    (count,) = struct.unpack_from("<H", core, 56)
    struct.pack_into("<Q", core, 64 + 56 * (count - 1) + 32, size)
    return bytes(core)


@pytest.mark.parametrize("packer", PACKERS)
def test_a_packed_core_reads_like_a_plain_one(packer):
    packed, plain = crash_of(NULL, PACKERS[packer](bytes_of(NULL))), crash_of(NULL)
    assert (packed.verdict, packed.frames, packed.warnings) == (plain.verdict, plain.frames, [])


@pytest.mark.parametrize("name", [NULL, "x86_64/null.dmp"])
def test_a_dump_on_a_pipe_and_in_a_folder(name, tmp_path):
    (tmp_path / "any name").write_bytes(bytes_of(name))
    done = run("analyze", "-", tmp_path, "--json", "-s", PROGRAM, "--sysroot", NO_SYSROOT, stdin=bytes_of(name))
    assert [crash["pointer"]["expression"] for crash in checked(done.stdout)["crashes"]] == ["tensor->params"] * 2


def test_a_core_of_zeros_is_not_taken_for_a_bomb():
    packed = gzip.compress(with_last_segment_of(96 << 20)) + gzip.compress(bytes(1 << 20)) * 96
    assert (crash_of(NULL, packed).verdict.cause, warnings_of(crash_of(NULL, packed))) == ("null-dereference", [])


def test_a_packed_core_past_the_limit_is_refused_by_its_header():
    with pytest.raises(InputError, match="limit of 64 GB"):
        crashtriage.analyze(gzip.compress(with_last_segment_of(1 << 40)))


def test_a_core_that_lacks_its_stack_still_gives_the_fault():
    crash = crash_of(NULL, bytes_of(NULL)[:100_000])
    assert (crash.verdict.cause, crash.frames[0].function) == ("null-dereference", "Prepare(Tensor*)")
    assert "dump-cut-short" in warnings_of(crash)


@pytest.mark.parametrize(("name", "size"), [(NULL, 40), (NULL, 900), ("x86_64/null.dmp", 12), ("x86_64/null.dmp", 200)])
def test_a_dump_with_no_registers_is_an_error_that_costs_no_other_result(name, size, tmp_path):
    (tmp_path / "dump").write_bytes(bytes_of(name)[:size])
    done = run("analyze", tmp_path / "dump", fixture("arm64-dotprod"), "--json")
    assert (done.returncode, len(checked(done.stdout)["crashes"])) == (2, 1)
    assert "cut short" in done.stderr


def test_a_program_is_no_core():
    with pytest.raises(InputError, match="crashtriage run"):
        crashtriage.analyze(PROGRAM)


@pytest.mark.parametrize("name", [NULL, "arm/exhaust.core", "x86_64/assert.dmp"])
def test_damage_gives_a_verdict_or_a_clear_error(name):
    generator, whole, errors, causes = random.Random(0), bytes_of(name), [], []
    analyzer = crashtriage.Analyzer(symbols=PROGRAM, sysroot=NO_SYSROOT, on_error=errors.append)
    for _ in range(25):
        data = bytearray(whole)
        for position in generator.sample(range(20, 6000), 30):
            data[position] = generator.choice((0, 0xFF, generator.randrange(256)))
        causes += [crash.verdict.cause for crash in analyzer.text(bytes(data))]
    assert [error for error in errors if "a bug in" in error.text] == []
    assert len(causes) + len(errors) == 25
    assert len(causes) > 10
