"""The addresses that a function computes and calls.

Every unnamed frame needs them, so they are read from the bits, many times faster than capstone decodes.
"""

from typing import NamedTuple


class Reference(NamedTuple):
    """Bytes that only look like an instruction give one too, so check what lies at `target`."""

    site: int
    target: int
    # A jump counts as a call, since it may be a tail call.
    is_call: bool = False
    # Where the address is put in the register of an argument, the index of that argument.
    argument: int | None = None
