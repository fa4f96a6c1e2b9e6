"""Samples the code of stripped libraries, and gives the share that gets each kind of hint and how many are right.

usage: measure_hints.py [--count N] [--seed N] [--show KIND] STRIPPED[+DEBUG_FILE]...

Each byte of code that has no symbol is as likely as another. With a debug file, a hint is "own" if it names the
function that holds the address, its class or its file; "inlined" if it names what was inlined somewhere in that
function; and otherwise wrong. --show prints the wrong ones of a kind or, without a debug file, all of that kind.
"""

import argparse
import random
import sys
from collections import Counter

from crashtriage.binaries.files import BinaryFile
from crashtriage.binaries.image import Image
from crashtriage.hints.choice import hint_at
from crashtriage.isa.bounds import stripped_function
from crashtriage.model import Hint, Location, base_name
from crashtriage.names import bare_name

KINDS = ("function", "class", "file", "string", "calls", None)
CHECKED = KINDS[:3]


def is_padding(image: Image, address: int) -> bool:
    """It lies in a short gap between two functions."""
    return not image.unwind_range(address) and any(image.unwind_range(address + step) for step in range(1, 32))


def unnamed_addresses(image: Image, count: int, generator: random.Random) -> list[int]:
    code = [part for part in image.code_ranges() if part not in image.stub_ranges()]
    drawn = (generator.choice(*generator.choices(code, list(map(len, code)))) for _ in range(1000 * count))
    unnamed = (address for address in drawn if not image.symbol_at(address) and not is_padding(image, address))
    return [address for _, address in zip(range(count), unnamed, strict=False)]


def fits(hint: Hint, place: Location) -> bool:
    if hint.kind == "file":
        return base_name(place.file or "") == base_name(hint.text)
    parts, wanted = bare_name(place.function or "").split("::"), hint.text.split("::")
    if hint.kind == "class":
        return wanted[-1] in parts[:-1]
    # A lambda's strings name the function that it is written in. C has `list_append` for Python's method `append`.
    return any(f"_{wanted[-1].strip('_')}_" in f"_{part}_" for part in parts)


def judged(hint: Hint, address: int, stripped: Image, truth: Image) -> str:
    if any(fits(hint, place) for place in truth.locate(address)[0][-1:]):
        return "own"
    places = (place for at in stripped_function(stripped, address)[::4] for place in truth.locate(at)[0])
    return "inlined" if any(fits(hint, place) for place in places) else "wrong"


def measure(paths: str, options: argparse.Namespace) -> None:
    stripped, *truth = (BinaryFile(path).image() or sys.exit(f"{path} cannot be read") for path in paths.split("+"))
    addresses = unnamed_addresses(stripped, options.count, random.Random(options.seed))
    kinds, outcomes = Counter(), Counter()
    for address in addresses:
        hint = hint_at(stripped, address)
        kinds[hint and hint.kind] += 1
        outcome = judged(hint, address, stripped, *truth) if hint and truth and hint.kind in CHECKED else None
        outcomes[hint and hint.kind, outcome] += 1
        if hint and hint.kind == options.show and outcome in (None, "wrong"):
            print(f"  {address:#x} {hint.text}", *(image.locate(address)[0][-1:] for image in truth))
    print(f"{paths}: {sum(kinds[kind] for kind in CHECKED) / len(addresses):.1%} get a function, a class or a file")
    for kind in filter(kinds.get, KINDS):
        shares = (f"{outcomes[kind, each] / kinds[kind]:.1%} {each}" for each in ("own", "inlined", "wrong"))
        print(
            f"  {kind or 'none':8} {kinds[kind] / len(addresses):6.1%}", *(shares if truth and kind in CHECKED else ())
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", choices=KINDS[:-1])
    arguments = parser.parse_args()
    for each in arguments.files:
        measure(each, arguments)
