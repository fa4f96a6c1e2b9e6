"""Tells where a terminal, an editor or a mail program broke one line into several."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

_NARROWEST_WRAP = 60
_USUAL_COLUMNS = (80, 100, 120, 132)
_string = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|\'\\?.\'')
_open_end = re.compile(
    r"(?:[,(=]|\b(?:in|at|from|pc|code|fault|addr|address:?|[tp]id:?|name:|fingerprint:|signal|on))$"
)
_bare_frame = re.compile(r"(?:#\d+ +(?:pc +|0x)|frame #\d+: 0x)\w+$")
_row_of_numbers = re.compile(r"(?:\w{2,3} +|-+>)?[0-9a-f]{8}")
_register_name = re.compile(r" [g-z]\w{1,5}$")
_place = re.compile(r"[^\s:]++:\d+(?::\d+)?(?: \(|$)")
_placed = re.compile(r":\d+$")
_tail = re.compile(
    r"const \(|const$|at [^\s(]++$|\((?!gdb\)|lldb\))|>>>|<<<|in tid |tid \d|pid \d|code -?\d|fault addr|addr |0x[0-9a-f]+ in tid"
)
_word_end = re.compile(
    r"(?:[,)>*&\]]|[^:]:|\b(?:unsigned|signed|const|long|short|int|char|void|bool|operator|anonymous|in|at|from|pc"
    r"|code|fault|addr|address|[tp]id|signal|on|offset|optimized))$"
)


class Piece(NamedTuple):
    """One line as it stands in the input. An orphan begins as no line of a report or of a log does."""

    width: int
    is_orphan: bool
    begins_in_mid_word: bool


def wrap_column(pieces: list[Piece]) -> int | None:
    """The column at which these lines were cut: the one that lines reach and do not pass, with orphans after them."""
    lines_of = Counter(piece.width for piece in pieces[:-1] if piece.width >= _NARROWEST_WRAP)
    cuts = [(head, tail) for head, tail in pairwise(pieces) if tail.is_orphan and head.width >= _NARROWEST_WRAP]
    # A table has rows of one width too, but they are all orphans.
    for width, _ in Counter(
        head.width for head, _ in cuts if not head.is_orphan or head.width in _USUAL_COLUMNS
    ).most_common(2):
        tails = [tail for head, tail in cuts if head.width == width]
        longer = sum(lines for other, lines in lines_of.items() if other > width)
        is_plain = len(tails) >= 2 or (width in _USUAL_COLUMNS and tails[0].begins_in_mid_word)
        if is_plain and len(tails) * 2 > lines_of[width] and longer * 4 <= len(tails):
            return width
    return None


def drops_space(tail: str) -> bool:
    """Lines that a word wrap happened to leave equally long look cut, but these words never end another."""
    return tail.startswith(("in tid ", "(BuildId", "fault addr", ">>> "))


def open_brackets(text: str) -> int:
    if '"' in text or "'" in text:
        text = _string.sub("", text)
    return text.count("(") - text.count(")")


def ends_open(text: str) -> bool:
    return _open_end.search(text[-16:]) is not None


def completes(head: str, tail: str) -> bool:
    """Whether `tail` reads as the rest of the report line `head`, whose brackets are closed."""
    if _bare_frame.match(head):
        return tail.startswith(("/", "<", "[", "(/", "lib")) or "::" in tail or "`" in tail
    if _row_of_numbers.match(head):
        return _register_name.search(head[-8:]) is not None or tail.startswith(("/", "["))
    if head.startswith("#") and _place.match(tail) and not _placed.search(head[-16:]):
        return True
    return ends_open(head) or _tail.match(tail) is not None


def joiner(head: str, tail: str, inside_brackets: bool) -> str:
    """A word wrap drops the space that it breaks at; a cut inside a token drops nothing."""
    if tail.startswith((")", ",", "::", "+")):
        return ""
    at_space = not inside_brackets or _word_end.search(head[-16:]) or tail.startswith(("const", "(", "<"))
    return " " if at_space else ""
