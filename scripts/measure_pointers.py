"""Samples loads and stores through pointers in libraries with debug information, and counts those that get a name.

usage: measure_pointers.py [--count N] [--seed N] [--show N] ELF[+DEBUG_FILE]...

The sample is split evenly among the files. An access to the function's own stack frame or straight to a global goes
through no pointer, and is not counted. --show prints so many of the named ones beside their source, to be checked.
Exits with 1 if fewer than 80% get a name.
"""

import argparse
import linecache
import random
import sys
from collections import Counter
from collections.abc import Iterator

from crashtriage.binaries.elf.image import ElfImage
from crashtriage.binaries.files import BinaryFile
from crashtriage.binaries.image import Image
from crashtriage.isa.calls import decoder_of
from crashtriage.isa.flow.values import locates_variable
from crashtriage.names import bare_name
from crashtriage.tracing.names import Standing
from crashtriage.tracing.origins import Routine, Traced

TARGET = 0.8


def image_of(paths: str) -> Image:
    return ElfImage([BinaryFile(path).elf or sys.exit(f"{path} cannot be read") for path in paths.split("+")])


def accesses(image: Image, generator: random.Random) -> Iterator[tuple[int, Traced | None]]:
    """Without end. Each instruction of each function in C or C++ is as likely as another."""
    functions = [symbol for symbol in image.symbols() if symbol.size]
    while True:
        (symbol,) = generator.choices(functions, [symbol.size for symbol in functions])
        code = range(symbol.address, symbol.address + symbol.size)
        decoder = decoder_of(image, code, code.start)
        address = generator.choice(code)
        swept = decoder.sweep(image.read(code.start, len(code)), code.start, lambda at: image.region_at(at) == "data")
        operation = next((each for each in swept if each.address + each.size > address), None)
        # A long instruction is hit more often, which this evens out.
        if not operation or operation.address > address or generator.random() * operation.size > decoder.alignment:
            continue
        access = next(iter(operation.accesses({})), None)
        function = access and access.base not in (None, "sp", "rsp", "pc", "rip") and image.source_function(address)
        if not function or not function.is_c_family:
            continue
        routine = Routine.at(image, operation.address)
        if not routine:
            yield operation.address, None
        elif operand := routine.address_through(access.base, access.offset):
            parts = routine.tracer.evaluated(operand, routine.site).addends
            if not any(map(locates_variable, parts)):
                yield operation.address, routine.trace(operand)


def outcome(traced: Traced | None) -> str:
    if not traced or not traced.reading:
        return "unnamed"
    return "library" if traced.reading.pointer.standing == Standing.LIBRARY else "named"


def show(image: Image, address: int, traced: Traced) -> None:
    pointer = traced.pointer
    print(f"{image.label.rpartition('/')[2]} {address:#x}: `{pointer.expression}` ({pointer.role}) -> {pointer.target}")
    print(f"  in {bare_name(pointer.place.function or '?') if pointer.place else '?'}; {pointer.type}; "
          f"{pointer.origin} {pointer.callee or pointer.source or ''}")  # fmt: skip
    for function, file, line in image.locate(address)[0]:
        text = linecache.getline(file or "", line or 0).strip()
        print(f"    {bare_name(function or '?')[-40:]} {(file or '?').rpartition('/')[2]}:{line}  {text}")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", type=int, default=0)
    options = parser.parse_args()
    generator, total, named = random.Random(options.seed), Counter(), []
    images = list(map(image_of, options.files))
    for number, (path, image) in enumerate(zip(options.files, images, strict=True)):
        counts = Counter()
        share = len(range(number, options.count, len(options.files)))
        for _, (address, traced) in zip(range(share), accesses(image, generator), strict=False):
            counts[outcome(traced)] += 1
            if outcome(traced) != "unnamed":
                named.append((image, address, traced))
        print(f"{1 - counts['unnamed'] / share:6.1%} of {share} in {path}")
        total += counts
    share = 1 - total["unnamed"] / total.total()
    library = total["library"] / total.total()
    print(f"{share:.1%} of {total.total()} get a name; {library:.1%} only that of a variable of the standard library")
    for image in images:
        print(*(notice.text for notice in image.notices), sep="\n", end="")
    for sample in generator.sample(named, min(options.show, len(named))):
        show(*sample)
    sys.exit(share < TARGET)


if __name__ == "__main__":
    main()
