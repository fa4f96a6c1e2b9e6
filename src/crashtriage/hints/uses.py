"""The strings that a function refers to, and the named functions that it calls."""

import re
from typing import NamedTuple

from crashtriage.binaries.image import Image
from crashtriage.hints.paths import path_in
from crashtriage.isa.calls import callee_of
from crashtriage.isa.operation import Flow
from crashtriage.isa.references import Reference
from crashtriage.isa.uses import references_in
from crashtriage.isa.x86 import references as x86
from crashtriage.limits import HINTED_FUNCTION_BYTES

_LONGEST_STRING = 2048
_RECORD_WORDS = 4
_text = re.compile(rb"[ -~\t\n]{3,}(?=\0)")


class Use(NamedTuple):
    site: int
    text: str
    # For a string that is put in the register of an argument, the index of that argument.
    argument: int | None = None


class Uses(NamedTuple):
    """Each in the order of the code. The names of functions are still mangled."""

    strings: list[Use]
    calls: list[Use]


def uses_of(image: Image, function: range) -> Uses:
    references = references_in(image, function)
    if image.arch == "x86_64" and (cold := _cold_part(image, function)):
        references += references_in(image, cold)
    calls = [each for each in references if each.is_call and each.target not in function]
    names = {target: _import_at(image, target) for target in {call.target for call in calls}}
    return Uses(_strings(image, references), [Use(call.site, name) for call in calls if (name := names[call.target])])


def strings_of(image: Image, code: range) -> list[Use]:
    return _strings(image, references_in(image, code))


def _strings(image: Image, references: list[Reference]) -> list[Use]:
    found = []
    for site, target, is_call, argument in references:
        if is_call or image.holds_code_at(target):
            continue
        if any(0 <= target - each.address < each.size for each in image.segments if each.is_writable):
            found += [Use(site, text) for text in _place_in_source(image, target)]
        elif text := string_at(image, target):
            found.append(Use(site, text, argument))
    return found


def _place_in_source(image: Image, record: int) -> list[str]:
    """Some checks keep their file and their function in a constant record, as std::source_location does."""
    pointers = (image.pointer_at(record + index * image.word_size) for index in range(_RECORD_WORDS))
    texts = [text for pointer in pointers if pointer and (text := string_at(image, pointer))]
    is_place = not image.is_slot(record) and sum(path_in(text) is not None for text in texts) == 1
    return texts if is_place else []


def string_at(image: Image, address: int) -> str | None:
    found = _text.match(image.read(address, _LONGEST_STRING))
    return found[0].decode() if found else None


def _import_at(image: Image, target: int) -> str | None:
    """The target of a call is a stub or, where x86 code is built without stubs, a slot."""
    if image.is_slot(target):
        return callee_of(image, Flow(slot=target)).name
    stubs = image.stub_ranges()
    may_be_stub = any(target in table for table in stubs) if stubs else image.holds_code_at(target)
    return callee_of(image, Flow(target=target)).name if may_be_stub else None


def _cold_part(image: Image, function: range) -> range | None:
    """For x86, gcc moves what seldom runs, failed checks above all, to a part of its own, which linkers put first."""
    targets = x86.branch_targets(image.read(function.start, len(function)), function.start)
    outside = (target for target in sorted(targets) if target < function.start and image.holds_code_at(target))
    parts = filter(None, map(image.unwind_range, outside))
    # Bytes that only look like a branch lead anywhere, but hardly to the start of a part.
    return next((part for part in parts if part.start in targets and len(part) <= HINTED_FUNCTION_BYTES), None)
