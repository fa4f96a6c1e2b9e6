"""Compares our names with llvm-symbolizer's, at random addresses of ELF files.

usage: compare_symbolizers.py [--count N] [--symbolizer PROGRAM] [--record FILE] ELF...

Exits with 1 if a file agrees on fewer than 99.5%. --record saves llvm-symbolizer's answers, for the tests.
"""

import argparse
import json
import random
import subprocess
import sys
from pathlib import Path

from crashtriage.binaries.demangle import demangle
from crashtriage.binaries.image import Image
from crashtriage.symbols.local_files import LocalFiles

Answer = list[list[str | int | None]]


def random_addresses(library: Image, count: int) -> list[int]:
    """Inside functions, each byte as likely as another. Padding between them has no right answer."""
    generator = random.Random(0)
    functions = [symbol for symbol in library.symbols() if symbol.size]
    alignment = {"arm64": 4, "arm": 2}.get(library.arch or "", 1)
    chosen = generator.choices(functions, [symbol.size for symbol in functions], k=count)
    return [symbol.address + generator.randrange(0, symbol.size, alignment) for symbol in chosen]


def theirs(program: str, path: str, addresses: list[int]) -> list[Answer]:
    # Both sides go through our demangler, so that two versions of LLVM's cannot differ over a name.
    command = [program, "--output-style=JSON", "--no-demangle", f"--obj={path}"]
    output = subprocess.run(command, input="\n".join(map(hex, addresses)), text=True, capture_output=True, check=True)
    return [
        [
            # For a file it lacks, it falls back on the symbol table's, with no line.
            [
                demangle(place["FunctionName"]) or None,
                place["FileName"] if place["Line"] else None,
                place["Line"] or None,
            ]
            for place in json.loads(line)["Symbol"]
        ]
        for line in output.stdout.splitlines()
    ]


def ours(library: Image, address: int) -> Answer:
    return [[function, file if line else None, line] for function, file, line in library.locate(address)[0]]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--symbolizer", default="llvm-symbolizer")
    parser.add_argument("--record", type=Path)
    options = parser.parse_args()
    recorded, shares = {}, []
    for path in options.files:
        library = next(iter(LocalFiles([path]).all_images()), None) or sys.exit(f"{path} cannot be read")
        addresses = random_addresses(library, options.count)
        answers = dict(zip(addresses, theirs(options.symbolizer, path, addresses), strict=True))
        misses = [address for address in addresses if ours(library, address) != answers[address]]
        for address in misses[:3]:
            print(f"  {address:#x}: ours {ours(library, address)}\n  {address:#x}: theirs {answers[address]}")
        shares.append(1 - len(misses) / len(addresses))
        print(f"{shares[-1]:.1%} of {len(addresses)} agree in {path}")
        recorded[Path(path).name] = {hex(address): answers[address] for address in sorted(answers)}
    if options.record:
        files = (
            f"{json.dumps(name)}: {{\n"
            + ",\n".join(f'"{at}": {json.dumps(answer)}' for at, answer in rows.items())
            + "\n}"
            for name, rows in recorded.items()
        )
        options.record.write_text("{\n" + ",\n".join(files) + "\n}\n")
    sys.exit(min(shares) < 0.995)


if __name__ == "__main__":
    main()
