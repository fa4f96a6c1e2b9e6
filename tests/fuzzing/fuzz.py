"""Fuzzes a reader with atheris: `python tests/fuzzing/fuzz.py text|elf|dwarf [libFuzzer's options]`.

Make what it finds a test in tests/test_bad_input.py.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["crashtriage"]):
    import targets

if __name__ == "__main__":
    name = sys.argv[1]
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(targets.seeds(name)):
            shutil.copy(seed, Path(corpus, str(number)))
        atheris.Setup([sys.argv[0], corpus, "-timeout=10", "-max_len=16000", *sys.argv[2:]], getattr(targets, name))
        atheris.Fuzz()
