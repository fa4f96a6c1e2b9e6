"""Build ids as hex. Breakpad keeps only 16 bytes of one, and writes them as if they were a GUID."""

_SHORT_DIGITS = 32


def from_breakpad_id(identifier: str) -> str:
    """The start of the build id that a .sym file's MODULE line stands for."""
    # Imported here, because it takes 3 ms and most runs have no such file.
    import uuid

    return uuid.UUID(identifier[:_SHORT_DIGITS]).bytes_le.hex()


def short_id(build_id: str) -> str:
    """As much as Breakpad keeps, padded as it pads."""
    return build_id[:_SHORT_DIGITS].ljust(_SHORT_DIGITS, "0")


def is_same_build(one: str | None, other: str | None) -> bool:
    if not one or not other:
        return False
    return one == other or (_SHORT_DIGITS in (len(one), len(other)) and short_id(one) == short_id(other))
