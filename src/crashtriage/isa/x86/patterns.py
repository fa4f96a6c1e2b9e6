"""x86 instructions as regular expressions, so that a scan passes over the usual ones without a step of Python.

They follow the opcode maps in Intel's manual, and a test holds them to the table that `encoding` reads. An instruction
that they do not match is left to `encoding.measure`.
"""

import re


def _one_of(listed: str) -> bytes:
    """A class of bytes, from numbers and ranges in hex: `50-5f 90`."""
    return b"[%b]" % re.sub(rb"(\w\w) ?", rb"\\x\1", listed.encode())


def _modrm(registers: str = "01234567") -> bytes:
    """A ModRM byte whose middle field is one of these, with the SIB byte and the displacement that it asks for."""

    def with_fields(mod: int, rms: str) -> bytes:
        return _one_of(" ".join(f"{mod << 6 | int(reg) << 3 | int(rm):02x}" for reg in registers for rm in rms))

    sib_without_base = _one_of(" ".join(f"{sib:02x}" for sib in range(5, 256, 8)))
    # The commonest first.
    forms = [with_fields(3, "01234567")]
    forms += [with_fields(1, "0123567") + b".", with_fields(1, "4") + b"..", with_fields(2, "4") + b"....."]
    forms += [with_fields(2, "0123567") + b"....", with_fields(0, "012367"), with_fields(0, "5") + b"...."]
    forms += [with_fields(0, "4") + b"(?:%b....|.)" % sib_without_base]
    return b"(?>%b)" % b"|".join(forms)


def _either(*patterns: bytes) -> bytes:
    return b"(?:%b)" % b"|".join(patterns)


_MODRM = _modrm()
_ARITHMETIC = "00-03 08-0b 10-13 18-1b 20-23 28-2b 30-33 38-3b"
_BRANCH = b"(?:[\xe8\xe9]|\xff[\x15\x25])...."
# Linkers leave these as padding where they have rewritten a call.
_IDLE_PREFIXES = b"(?:\x67|\xf2|\x66{1,2}\x48)(?=%b)" % _BRANCH
_LONG_CONDITIONAL_JUMP = _one_of("80-8f") + b"...."
# After 0F: what the first Pentium has, and the no-ops.
_OLDEST_TWO_BYTE = [
    _one_of("1e 1f 90-9f a3 a5 ab ad af-b1 b3 b6 b7 bb-c1") + _MODRM,
    _one_of("05 0b 31 c8-cf"),
    _one_of("a4 ac ba") + _MODRM + b".",
]
# After 0F: cmov, MMX, SSE and SSE2. With the prefix F2 or F3, two of their opcodes are SSE3's and one is SSE4A's.
_ASSUMED_TWO_BYTE = [
    _one_of("10 11 13-15 17 18 28-2a 2c-2f 40-4f 50-6f 74-76 7e 7f c3 d1-ef f1-fe") + _MODRM,
    _one_of("70-73 c2 c4-c6") + _MODRM + b".",
]
_UNLESS_REPEATED = _one_of("12 16 2b") + _MODRM


def _usual(bits: int, has_assumed: bool) -> bytes:
    two_byte = _OLDEST_TWO_BYTE + (_ASSUMED_TWO_BYTE if has_assumed else [])
    without_prefix = [_LONG_CONDITIONAL_JUMP, *two_byte, *([_UNLESS_REPEATED] if has_assumed else [])]

    def opcodes(immediate: bytes, moved: bytes) -> list[bytes]:
        """The prefixes decide the size of a full immediate, and of the one that `mov` puts in a register."""
        return [
            _one_of(f"{_ARITHMETIC} 63 84-8b 8d d0-d3" if bits == 64 else f"{_ARITHMETIC} 84-8b 8d d0-d3") + _MODRM,
            b"\x0f" + _either(*(without_prefix if immediate == b"...." else two_byte)),
            _one_of("04 0c 14 1c 24 2c 34 3c 6a 70-7f a8 b0-b7 e3 eb") + b".",
            _one_of("6b 80 83 c0 c1") + _MODRM + b".",
            _one_of("50-5f 90-99 9b-9f a4-a7 aa-af c3 c9 cc f4 f5 f8 f9 fc fd" + (" 40-4f" if bits == 32 else "")),
            _one_of("b8-bf") + moved,
            b"\xc7" + _modrm("0") + immediate,
            _one_of("69 81") + _MODRM + immediate,
            b"\xff(?![\x15\x25])" + _modrm("01246"),
            _one_of("05 0d 15 1d 25 2d 35 3d 68 a9") + immediate,
            b"\xc6" + _modrm("0") + b".",
            b"\xf6" + _either(_modrm("0") + b".", _modrm("234567")),
            b"\xf7" + _either(_modrm("0") + immediate, _modrm("234567")),
            b"\xfe" + _modrm("01"),
        ]

    rex = b"[\x40-\x4f]?+" if bits == 64 else b""
    plain, after_rex = opcodes(b"....", b"...."), []
    if bits == 64:
        after_rex = [b"[\x48-\x4f]" + _either(*opcodes(b"....", b".{8}")), b"[\x40-\x47]" + _either(*plain)]
    is_usual = (
        b"[\x2e\x3e\x64-\x67\xf0\xf2\xf3]*+"
        + rex
        + _either(b"(?![\xc6\xc7]\xf8)[^\x0f\x62\xc4\xc5\xd8-\xdf]", b"\x0f" + _either(*two_byte))
    )
    narrow_rex = b"[\x40-\x47]?+(?![\x40-\x4f])" if bits == 64 else b""
    return _either(
        *after_rex,
        *plain,
        b"\x66[\x66\x2e]*+" + _either(rex + b"\x0f" + _either(*two_byte), narrow_rex + _either(*opcodes(b"..", b".."))),
        # The padded `lea` that begins an access to a thread-local variable.
        b"\x66\x48\x8d" + _MODRM if bits == 64 else b"(?!)",
        b"[\xf2\xf3]" + rex + _either(b"\x0f" + _either(*two_byte), _one_of("90 a4-a7 aa-af c3")),
        # These prefixes change no length, so each can pass by itself. One is a part of any unusual instruction.
        _one_of("2e 3e 64 65 f0 67" if bits == 64 else "2e 3e 64 65 f0") + b"(?=%b)" % is_usual,
        # A linker's padding, where it has rewritten an access to a thread-local variable.
        b"\x66{1,3}(?=\x64\x48\x8b)" if bits == 64 else b"(?!)",
    )


def _unusual(bits: int) -> bytes:
    """The other instructions that compilers emit. Only their lengths are told apart."""
    # In 32-bit code, C4, C5 and 62 are old instructions unless the next byte would name a register.
    is_vex = b"" if bits == 64 else b"(?=[\xc0-\xff])"

    def in_map(*numbers: int, mask: int) -> bytes:
        return is_vex + _one_of(" ".join(f"{byte:02x}" for byte in range(256) if byte & mask in numbers))

    after_0f = _either(_one_of("70-73 c2 c4-c6") + _MODRM + b".", _one_of("77 a2"), b"." + _MODRM)
    after_0f38, after_0f3a = b"." + _MODRM, b"." + _MODRM + b"."
    legacy = _either(b"\x0f\x38" + after_0f38, b"\x0f\x3a" + after_0f3a, b"\x0f" + after_0f, b"[\xd8-\xdf]" + _MODRM)
    return _either(
        b"\xc5" + is_vex + b"." + after_0f,
        b"\xc4" + in_map(1, mask=31) + b"." + after_0f,
        b"\xc4" + in_map(2, mask=31) + b"." + after_0f38,
        b"\xc4" + in_map(3, mask=31) + b"." + after_0f3a,
        b"\x62" + in_map(1, mask=7) + b".." + after_0f,
        b"\x62" + in_map(2, 5, 6, mask=7) + b".." + after_0f38,
        b"\x62" + in_map(3, mask=7) + b".." + after_0f3a,
        b"[\x66\xf0\xf2\xf3]{0,3}+" + (b"[\x40-\x4f]?+" if bits == 64 else b"") + legacy,
    )


def up_to_jump(bits: int, has_assumed: bool) -> bytes:
    """Instructions up to the next short or conditional jump, which is the group. `tokens` passes over those."""
    jump = _one_of("70-7f eb") + b".|\x0f" + _LONG_CONDITIONAL_JUMP
    others = _either(_usual(bits, has_assumed), _BRANCH, _IDLE_PREFIXES, _unusual(bits))
    return b"(?s)(?:(?!%b)%b|(?!))*+(%b)" % (jump, others, jump)


def tokens(bits: int, has_assumed: bool) -> bytes:
    """Has two groups: a run of instructions that need nothing and go nowhere far, and the instruction after them.

    That is a call, a long jump or an unusual instruction; one byte where it is none of these; or empty at the end.
    `has_assumed` lets the run hold cmov, MMX, SSE and SSE2.
    """
    # Before Python 3.11.5, a possessive repeat loses its place unless its last alternative fails at once.
    run = b"(?:%b|%b|(?!))*+" % (_usual(bits, has_assumed), _IDLE_PREFIXES)
    return b"(?s)(%b)(%b|%b|.|)" % (run, _BRANCH, _unusual(bits))
