"""What people paste beside a report of any format: a disassembly, or a description of the CPU."""

import re

from crashtriage import limits
from crashtriage.model import Line
from crashtriage.reports.reader import CPU_LINE, HEX, Reader

_ADDRESS = rf"(?:[bB]\+ ?)?(=>|->|>)? {{0,8}}(?:0x({HEX})|([0-9a-f]{{3,16}})(?=:))(?::| <|  )"
_ENCODING = r"(?:(?:[0-9a-f]{8}|[0-9a-f]{4}(?: [0-9a-f]{4})?|(?:[0-9a-f]{2} ){0,14}[0-9a-f]{2}) +(?=[a-z.(]))?"
_INSTRUCTION = r"((?:[a-z][a-z0-9.]{0,19}|\.inst|\(bad\))(?: .*)?)$"


def take(reader: Reader, line: Line) -> bool:
    if CPU_LINE.match(line.text):
        if len(reader.crash.cpu_listing) < 8 * limits.REPORT_ITEMS:
            reader.crash.cpu_listing.append(line)
        return True
    found = re.match(_ADDRESS, line.text)
    if not found:
        return False
    rest = line.text[found.end() :].rstrip("\u2502| ")
    if found[0].endswith("<"):
        label_end = re.search(r">:\s|\+\d{1,9}> +", rest)
        rest = rest[label_end.end() :] if label_end else ""
    instruction = re.match(_ENCODING + _INSTRUCTION, rest.strip())
    if not instruction:
        return False
    # gdb's TUI marks the pc with `>`, which has been taken for a quotation mark by now.
    reader.add_instruction(int(found[2] or found[3], 16), instruction[1], found[1] is not None, line)
    return True
