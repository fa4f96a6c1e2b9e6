"""What is read as code, and what is said of the rest."""

import itertools
import random
import re

import pytest
from audited_builds import audit, findings_of, warning_codes
from support import BINARIES

from crashtriage.binaries.files import BinaryFile
from crashtriage.gate.library import ASSUMED_ON_X86
from crashtriage.gate.scan import x86
from crashtriage.isa.x86 import patterns
from crashtriage.isa.x86.encoding import measure
from crashtriage.workers import Workers

PREFIXES = [b"", b"\x66", b"\xf2", b"\xf3", b"\xf0", b"\x67", b"\x64", b"\x66\x2e"]
# Every middle field with a register, and each form of address.
OPERANDS = [bytes([0xC0 | field << 3]) for field in range(8)] + [bytes([0x40 | field << 3]) for field in range(8)]
OPERANDS += [b"\x00", b"\x05", b"\x04\x24", b"\x04\x25", b"\x44", b"\x80", b"\x84", b"\xf8"]
# Stands for any displacement and immediate.
FILLER = b"\x06" * 15


@pytest.mark.parametrize(("bits", "has_assumed"), list(itertools.product((32, 64), (False, True))))
def test_the_patterns_pass_over_only_what_the_table_calls_baseline(bits, has_assumed):
    tokens, passed = re.compile(patterns.tokens(bits, has_assumed)), 0
    rexes = [b"", b"\x41", b"\x48"] if bits == 64 else [b""]
    opcodes = [escape + bytes([byte]) for escape in (b"", b"\x0f") for byte in range(256)]
    every = list(itertools.product(PREFIXES, rexes, opcodes, OPERANDS))
    for parts in random.Random(0).sample(every, 30_000):
        code = b"".join(parts) + FILLER
        form, size = measure(code, 0, bits)
        if not form:
            continue
        skipped = tokens.match(code)[1]
        if len(skipped) == size:
            passed += 1
            assert set(form.needs.extensions) <= set(ASSUMED_ON_X86 if has_assumed else ()), code.hex()
        elif not set(form.needs.extensions) <= set(ASSUMED_ON_X86):
            assert skipped == b"", code.hex()
    assert passed > 3000


def test_code_is_found_around_data_and_none_in_it(builds):
    result = audit(builds / "among-data")
    found = {(finding.extension, finding.reach) for finding in findings_of(result)}
    assert found == {("bmi2", "at-load"), ("avx2", "no-guard-seen"), ("fma", "no-guard-seen")}
    coverage = result.libraries[0].coverage
    assert coverage.code_bytes - coverage.read_bytes == 3 + 40 * 8


@pytest.mark.parametrize(("arch", "cpu"), [("x86_64", "x86-64-v2"), ("arm64", "cortex-a53")])
def test_a_library_whose_code_is_encrypted_does_not_pass(builds, tmp_path, arch, cpu):
    file = BinaryFile(str(builds / arch / "clang-O2-bare/dies_always/libcase.so"))
    code, data = file.image().code_segment(), bytearray(file.disk.read(0, file.disk.size))
    # As a packer leaves it: with no section headers, and one large segment of code.
    data = data[: code.offset] + random.Random(0).randbytes(1 << 16)
    data[0x28:0x30], data[0x3C:0x40] = bytes(8), bytes(4)
    size_field = data.index(code.size.to_bytes(8, "little") * 2)
    data[size_field : size_field + 16] = (1 << 16).to_bytes(8, "little") * 2
    data[0x10:0x12], data[0x18:0x20] = (2).to_bytes(2, "little"), code.address.to_bytes(8, "little")
    (tmp_path / "packed").write_bytes(data)
    (error,) = audit(tmp_path / "packed", cpus=[cpu]).errors
    assert "packed or encrypted" in error.text


def test_several_processes_give_the_same(builds, monkeypatch):
    monkeypatch.setattr(x86, "_LEAST_BYTES_FOR_WORKERS", 0)
    monkeypatch.setattr(x86, "_BATCH_BYTES", 200)
    paths = [builds / "loops/avx2", builds / "among-data", BINARIES / "x86_64"]
    with Workers(2) as workers:
        assert audit(*paths, workers=workers) == audit(*paths)


def test_a_library_that_is_built_for_a_newer_cpu_throughout_gets_a_warning(builds):
    assert warning_codes(audit(builds / "loops/avx2-stripped")) == ["built-for-newer-cpu"]
    assert warning_codes(audit(builds / "x86_64/gcc-O0/dies_always")) == []
