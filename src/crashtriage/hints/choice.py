"""Chooses the best hint for a frame that has no name."""

import re
from collections import Counter

from crashtriage.binaries.demangle import demangle
from crashtriage.binaries.image import Image
from crashtriage.hints import strings, tables
from crashtriage.hints.neighbours import file_of_neighbours
from crashtriage.hints.uses import Uses, uses_of
from crashtriage.isa.bounds import stripped_function
from crashtriage.limits import HINTED_FUNCTION_BYTES
from crashtriage.model import Hint
from crashtriage.names import bare_name

_LONGEST_TEXT = 120
_MOST_CALLS = 3
# A shorter string is found in too many places of the sources.
_SHORTEST_SEARCHABLE = 24
# Nearly every function calls some of these.
_commonplace = re.compile(
    r"__stack_chk_fail|_Unwind_\w+|__cxa_\w+|__gxx_\w+|__aeabi_(?!mem)\w+|__errno\w*|__tls_get_addr|abort|free"
    r"|operator .*|std::.*|__gnu_cxx::.*"
)
_ordinary = re.compile(r"(?:__aeabi_|__)?(?:mem|str)\w+|malloc|calloc|realloc|pthread_mutex_\w+")
# The C++ library's own messages, and the parts of its assertions.
_from_library = re.compile(
    r"^(?:basic_string|vector|deque|map|array|unordered_map|_Map_base|allocator<T>)\w*::|^(?:basic_string|vector)\b"
    r"|\bstd::|\b__[a-z]|this->(?:empty|size)\(\)|pointer\(\)|/include/c\+\+/"
)


def hint_at(image: Image, address: int, *, may_be_leaf: bool = True) -> Hint | None:
    function = stripped_function(image, address, may_be_leaf=may_be_leaf) if image.has_code else None
    if not function or function.stop - function.start > HINTED_FUNCTION_BYTES:
        return None
    return _hint(image, function)


def _hint(image: Image, function: range) -> Hint | None:
    """What is surely the function's own comes first. What may be from an inlined header is only a last resort."""
    places = image.places_holding(function.start)
    if image.arch == "arm":
        places = places or image.places_holding(function.start | 1)
    if name := tables.registered_name(image, places):
        return Hint("function", name)
    uses = uses_of(image, function)
    owner = tables.class_of(image, places)
    owner = owner and bare_name(owner)
    named_files = strings.files_in(uses)
    files = [file for _, file in named_files if not file.is_toolchains]
    sources = Counter(file.path for file in files if not file.is_header)
    if name := _own_function(strings.functions_in(uses, named_files), owner):
        return Hint("function", name)
    if owner:
        return Hint("class", owner[:_LONGEST_TEXT])
    if sources:
        return Hint("file", sources.most_common(1)[0][0])
    # Beside a header's name, a message is as likely that header's.
    message = None if files else _message(uses)
    if message and len(message.text) >= _SHORTEST_SEARCHABLE:
        return message
    header = Counter(files).most_common(1)[0][0].path if files else None
    path = file_of_neighbours(image, function) or header
    return Hint("file", path) if path else message or _calls(uses)


def _own_function(named: list[strings.Named], owner: str | None) -> str | None:
    """None if several could be its own, and the others inlined."""
    if owner:
        names = {name for name, _ in named if name.rpartition("::")[0] == owner}
    else:
        in_headers = {name for name, file in named if file and file.is_header}
        names = {name for name, file in named if file or "::" in name} - in_headers
        names = {name for name in names if not name.startswith("std::")}
    return names.pop() if len(names) == 1 else None


def _message(uses: Uses) -> Hint | None:
    """The string that is the easiest to find in the sources."""
    texts = (" ".join(use.text.split()) for use in uses.strings if not _from_library.search(use.text))
    best = max(texts, key=lambda text: min(sum(map(str.isalpha, text)), 40), default="")
    return Hint("string", best[:_LONGEST_TEXT]) if re.search(r"[A-Za-z_]{4}", best) and len(best) >= 6 else None


def _calls(uses: Uses) -> Hint | None:
    names = dict.fromkeys(bare_name(demangle(call.text)) for call in uses.calls)
    telling = [name for name in names if not _commonplace.fullmatch(name)]
    telling.sort(key=lambda name: _ordinary.fullmatch(name) is not None)
    return Hint("calls", ", ".join(telling[:_MOST_CALLS])[:_LONGEST_TEXT]) if telling else None
