"""The addresses that a piece of any architecture's code computes and calls."""

from crashtriage.binaries.image import Image
from crashtriage.isa.arm import references as arm
from crashtriage.isa.arm64 import references as arm64
from crashtriage.isa.calls import decoder_of
from crashtriage.isa.references import Reference
from crashtriage.isa.x86 import references as x86


def references_in(image: Image, part: range) -> list[Reference]:
    code = image.read(part.start, len(part))
    if image.arch == "arm64":
        return list(arm64.references(code, part.start))
    if image.arch == "arm":
        decoder = decoder_of(image, part, part.start)
        read = arm.thumb_references if decoder and decoder.alignment == 2 else arm.arm_references
        return list(read(code, part.start, lambda address: int.from_bytes(image.read(address, 4), "little")))
    if image.arch in ("x86", "x86_64"):
        return sorted(x86.references(code, part.start, is_fixed=image.is_fixed), key=lambda each: each.site)
    return []
