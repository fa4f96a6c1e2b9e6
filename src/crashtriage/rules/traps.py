"""A trap that the compiler or the programmer put there on purpose."""

import re
from collections.abc import Iterator

from crashtriage.model import Crash
from crashtriage.rules import facts
from crashtriage.rules.finding import Finding

# The order of clang's SanitizerHandler, whose number -fsanitize-trap puts in `brk #0x55NN` and in ud1's displacement.
_UBSAN_CHECKS = dict(enumerate("""
    add-overflow builtin-unreachable cfi-check-fail divrem-overflow dynamic-type-cache-miss float-cast-overflow
    function-type-mismatch implicit-conversion invalid-builtin invalid-objc-cast load-invalid-value missing-return
    mul-overflow negate-overflow nullability-arg nullability-return nonnull-arg nonnull-return out-of-bounds
    pointer-overflow shift-out-of-bounds sub-overflow type-mismatch alignment-assumption vla-bound-not-positive
""".split()))  # fmt: skip


def trap(crash: Crash) -> Iterator[Finding]:
    is_breakpoint = crash.signal.name == "SIGTRAP" or "EXC_BREAKPOINT" in (crash.message or "")
    instruction, evidence, where = crash.instruction, facts.instruction_evidence(crash), facts.where(crash)
    if not instruction or instruction.kind != "trap" or not (is_breakpoint or facts.is_illegal_instruction(crash)):
        if is_breakpoint:
            summary = f"The program ran into a trap instruction{where}: a failed check, or unreachable code."
            yield Finding("deliberate-trap", "likely", summary, evidence)
        return
    stopped = f"The program stopped itself with `{instruction.text}`{where}"
    check = _ubsan_check(instruction.text)
    if instruction.bytes == bytes(4):
        yield Finding("bad-jump", "likely", f"The pc is in zeroed memory{where}, which reads as `udf #0`.", evidence)
    elif check:
        steps = ["Rebuild with -fsanitize=undefined and without -fsanitize-trap, to have the values printed."]
        yield Finding("deliberate-trap", "confirmed", f"{stopped}: UBSan's {check} check failed.", evidence, steps)
    else:
        yield Finding("deliberate-trap", "confirmed", f"{stopped}; no CPU feature is missing.", evidence)


def _ubsan_check(text: str) -> str | None:
    if found := re.match(r"brk #0x55([0-9a-f]{2})$", text):
        return _UBSAN_CHECKS.get(int(found[1], 16))
    if text.startswith("ud1") and (found := re.search(r"\[[er]ax(?: ?\+ ?(\w+))?\]|(0x\w+|\d)?\(%[er]ax\)", text[:64])):
        number = found[1] or found[2] or "0"
        return _UBSAN_CHECKS.get(int(number, 16)) if re.fullmatch(r"0x[0-9a-f]+|\d", number) else None
    return None
