"""Tells where a terminal, an editor or a mail program broke one line into several."""

import re
from collections import Counter

_NARROWEST_WRAP = 60
_USUAL_COLUMNS = (80, 100, 120, 132)
_mid_word = re.compile(r"[a-z0-9](?!.*:$)")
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
    r"const \(|const$|at [^\s(]++$|\((?!gdb\)|lldb\))|>>>|<<<"
    r"|in tid |tid \d|pid \d|code -?\d|fault addr|addr |0x[0-9a-f]+ in tid"
)
_word_end = re.compile(
    r"(?:[,)>*&\]]|[^:]:|\b(?:unsigned|signed|const|long|short|int|char|void|bool|operator|anonymous|in|at|from|pc"
    r"|code|fault|addr|address|[tp]id|signal|on|offset|optimized))$"
)


def wrap_column(lines: list[str], orphans: list[bool]) -> int | None:
    """The column at which these lines were cut: the one that lines reach and do not pass, with orphans after them.

    An orphan is a line that begins as no line of a report or of a log does.
    """
    cuts = [at for at in range(len(lines) - 1) if orphans[at + 1] and len(lines[at]) >= _NARROWEST_WRAP]
    # A table has rows of one width too, but they are all orphans.
    widths = Counter(len(lines[at]) for at in cuts if not orphans[at] or len(lines[at]) in _USUAL_COLUMNS)
    for width, _ in widths.most_common(2):
        tails = [lines[at + 1] for at in cuts if len(lines[at]) == width]
        is_plain = len(tails) >= 2 or (width in _USUAL_COLUMNS and _mid_word.match(tails[0]))
        reaching, longer = sum(len(line) == width for line in lines[:-1]), sum(len(line) > width for line in lines)
        if is_plain and len(tails) * 2 > reaching and longer * 4 <= len(tails):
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
