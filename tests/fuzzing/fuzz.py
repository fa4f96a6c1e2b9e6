"""Fuzzes a reader with atheris: `python tests/fuzzing/fuzz.py TARGET [libFuzzer's options]`. targets.py has the names.

Make what it finds a test in tests/test_bad_input.py.
"""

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
            Path(corpus, str(number)).write_bytes(seed)
        longest = 16_000 if name in ("text", "elf", "dwarf") else max(map(len, targets.seeds(name)))
        atheris.Setup(
            [sys.argv[0], corpus, "-timeout=10", f"-max_len={longest}", *sys.argv[2:]], getattr(targets, name)
        )
        atheris.Fuzz()
