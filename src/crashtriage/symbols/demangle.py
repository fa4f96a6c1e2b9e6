"""Turns C++ and Rust symbols into the names that their authors wrote."""

import re
from functools import lru_cache

from crashtriage import limits

_RUST_ESCAPES = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}
_RUST_HASH_LENGTH = len("::h0123456789abcdef")


@lru_cache(maxsize=4096)
def demangle(symbol: str) -> str:
    """The symbol itself if it is not mangled, or is damaged."""
    # Android's linker prefixes its own symbols.
    name = symbol.removeprefix("__dl_") if symbol.startswith("__dl__Z") else symbol
    if name.startswith(("_Z", "_R", "__Z")) and len(name) <= limits.SYMBOL_CHARACTERS and _is_tame(name):
        import pycxxfilt

        name, at, version = name.partition("@")
        try:
            name = (pycxxfilt.demangle(name) or name) + at + version
        except ValueError:
            return symbol
    if re.fullmatch("::h[0-9a-f]{16}", name[-_RUST_HASH_LENGTH:]):
        return _unescape_rust(name[:-_RUST_HASH_LENGTH])
    return name


def _is_tame(name: str) -> bool:
    """The demangler recurses in C for each level of nesting, and nothing can catch its stack overflow."""
    return name.isascii() and len(name) <= 2048


def _unescape_rust(name: str) -> str:
    """Rust's legacy scheme is valid C++ mangling, with what C++ forbids in a name written as `$LT$` and the like."""

    def unescape(escape: re.Match[str]) -> str:
        return chr(int(escape[1][1:], 16)) if escape[1][0] == "u" else _RUST_ESCAPES[escape[1]]

    name = re.sub(r"(^|::)_\$", r"\1$", name).replace("..", "::")
    return re.sub(rf"\$(u[2-7][0-9a-f]|{'|'.join(_RUST_ESCAPES)})\$", unescape, name)
