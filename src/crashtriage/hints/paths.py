"""Tells the strings that are the paths of source files, as __FILE__ leaves them."""

import re
from typing import NamedTuple

_path = re.compile(
    r"""(?sx)
    (?P<path> [\w./\\+@:~-]* \w \. (?: (?P<source>c|cc|cpp|cxx|m|mm|cu) | h|hh|hpp|hxx|inl|inc|ipp|tcc ) )
    (?: :\d .* )?       # a macro may append the line, and a message
    """
)
_toolchain = re.compile(r"/include/c\+\+/|/sysroot/usr/include/")


class File(NamedTuple):
    path: str
    is_header: bool

    @property
    def is_toolchains(self) -> bool:
        """The compiler's own headers say nothing about the program."""
        return _toolchain.search(self.path) is not None


def path_in(text: str) -> File | None:
    found = _path.fullmatch(text)
    return File(found["path"], is_header=not found["source"]) if found else None
