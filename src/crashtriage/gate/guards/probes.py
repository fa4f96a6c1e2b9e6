"""Instructions that need no check of their own to be seen: their kind, or their neighbours, tell enough."""

from crashtriage.gate.guards.atomics import has_both_kinds_of_atomics
from crashtriage.gate.library import Library
from crashtriage.gate.scan.result import ID_REGISTER
from crashtriage.model.audits import Guard

# By their first letters. No compiler emits these of its own accord. A C library or an unwinder runs them once the
# kernel has turned the feature on, and keeps that in a setting which no query of the CPU leads to. The kernel
# emulates the read of an ID register since Linux 4.11.
NEED_THE_KERNEL = ("mte", "gcs", "sme", "pauth", "rtm", "pku", "shstk", "xsave", "amx", ID_REGISTER)

_XGETBV = b"\x0f\x01\xd0"
_CNTD_X0 = bytes.fromhex("e0e3e004")


def guard_by_shape(library: Library, extension: str, addresses: list[int]) -> Guard | None:
    """For the instructions of one extension in one function.

    xgetbv follows the answer of cpuid. libgcc's unwinder reads SVE's vector length only for a frame that has used it.
    """
    read = library.image.read
    if extension == "xsave" and library.scan.cpu_queries:
        return "probe" if all(read(address, len(_XGETBV)) == _XGETBV for address in addresses) else None
    if extension == "sve" and all(read(address, 4) == _CNTD_X0 for address in addresses):
        return "probe"
    if extension == "lse" and has_both_kinds_of_atomics(library, addresses[0]):
        return "check"
    return None
