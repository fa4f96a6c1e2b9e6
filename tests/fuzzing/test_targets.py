"""Runs the fuzzer's targets on a few damaged seeds, so that they keep working between runs of atheris."""

import random

import pytest
from fuzzing import targets

import crashtriage.pipeline


@pytest.mark.parametrize("name", ["text", "elf", "dwarf", "core", "minidump", "breakpad", "split"])
def test_damaged_seeds_get_past_the_first_checks(name):
    generator, results = random.Random(0), []
    for seed in generator.choices(targets.seeds(name), k=4):
        data = bytearray(seed)
        for position in generator.sample(range(len(data)), len(data) // 200):
            data[position] = generator.randrange(256)
        results += getattr(targets, name)(bytes(data))
    assert any(results)


def test_a_fault_that_the_pipeline_contains_still_reaches_the_fuzzer(monkeypatch):
    monkeypatch.setattr(crashtriage.pipeline.Analyzer, "_analyze", lambda *_: 1 // 0)
    with pytest.raises(ZeroDivisionError):
        targets.text(targets.REPORTS[0].read_bytes())
