"""Tells which of a function's strings are names of functions, and which source file is named beside each."""

import re
from typing import NamedTuple

from crashtriage.hints.paths import File, path_in
from crashtriage.hints.uses import Use, Uses
from crashtriage.names import bare_name

# What __PRETTY_FUNCTION__ has after the parameters: qualifiers, a lambda in the function, and templates' arguments.
_after_parameters = re.compile(r"(?: const| volatile| &&?| noexcept| mutable|::<lambda\([^()]*\)>)*(?: \[.+ = .+\])?$")
_declaration = re.compile(r"[A-Za-z_{(][\w:<>,*&~ {}\[\]()@./-]*(?:operator\W{1,3})?\([\w:<>,*&~ {}\[\]().]*\)")
_qualified = re.compile(r"~?[A-Za-z_][\w:~]*(?:\W{1,3})?")
_identifier = re.compile(r"~?[A-Za-z_]\w{2,}")
# What can stand before a function's name besides the one name of a type.
_SPECIFIERS = frozenset(
    "static virtual constexpr inline const volatile typename struct enum unsigned signed long short".split()
)
_brackets = re.compile(r"<[^<>]*>|\(anonymous namespace\)")
# By each function that reports a failed assert, which of its arguments is the name of the function.
_ASSERTS = {"__assert_fail": 3, "__assert2": 2, "__assert_func": 2, "g_assertion_message_expr": 3}
# How many bytes apart the arguments of one call are set up.
_ONE_CALL = 96


class Named(NamedTuple):
    """A function's name, and the file that is named beside it."""

    name: str
    file: File | None


def files_in(uses: Uses) -> list[tuple[int, File]]:
    """Each with the site of its use."""
    return [(use.site, file) for use in uses.strings if (file := path_in(use.text))]


def functions_in(uses: Uses, files: list[tuple[int, File]]) -> list[Named]:
    """`files` is what `files_in` gives."""
    found = []
    for use in uses.strings:
        if name := use.text if _names_failed_assert(use, uses) else name_in_signature(use.text):
            site, file = min(files, key=lambda each: abs(each[0] - use.site), default=(0, None))
            found.append(Named(name, file if abs(site - use.site) <= _ONE_CALL else None))
    return found


def name_in_signature(text: str) -> str | None:
    """For __PRETTY_FUNCTION__. An assert's condition or a message can look like a call, but has no type before it."""
    if "(" not in text:
        return None
    declaration = _after_parameters.sub("", text, count=1).replace("{anonymous}", "(anonymous namespace)")
    if not _declaration.fullmatch(declaration):
        return None
    name = bare_name(declaration)
    *classes, last = name.split("::")
    while _brackets.search(declaration):
        declaration = _brackets.sub("", declaration)
    before, found, _ = declaration.partition(f"{last}(")
    *result, _ = re.split(r"[ *&]+", before)
    has_result = bool(result) and sum(word not in _SPECIFIERS for word in result) <= 1
    is_constructor = not result and bool(classes) and last.lstrip("~") == classes[-1]
    # For a lambda, gcc leaves out the result of the function that it is written in.
    is_certain = has_result or is_constructor or (not result and "::<lambda(" in text)
    return name if found and is_certain and _qualified.fullmatch(name) else None


def _names_failed_assert(use: Use, uses: Uses) -> bool:
    if use.argument not in _ASSERTS.values() or not _identifier.fullmatch(use.text):
        return False
    call = next((call for call in uses.calls if 0 <= call.site - use.site <= _ONE_CALL), None)
    return call is not None and _ASSERTS.get(call.text) == use.argument
