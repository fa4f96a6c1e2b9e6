"""Instructions that are themselves a part of asking about the CPU, or that wait for the kernel's consent."""

from crashtriage.gate.library import Library
from crashtriage.gate.scan.result import ID_REGISTER

# By their first letters. No compiler emits these of its own accord. A C library or an unwinder runs them once the
# kernel has turned the feature on, and keeps that in a setting which no query of the CPU leads to. The kernel
# emulates the read of an ID register since Linux 4.11.
NEED_THE_KERNEL = ("mte", "gcs", "sme", "pauth", "rtm", "pku", "shstk", "xsave", "amx", ID_REGISTER)

_XGETBV = b"\x0f\x01\xd0"
_CNTD_X0 = bytes.fromhex("e0e3e004")


def probes_among(library: Library, extension: str, addresses: list[int]) -> set[int]:
    """For the instructions of one extension in one function.

    xgetbv follows the answer of cpuid. libgcc's unwinder reads SVE's vector length only for a frame that has used it.
    """
    read = library.image.read
    if extension == "xsave" and library.scan.cpu_queries:
        return {address for address in addresses if read(address, len(_XGETBV)) == _XGETBV}
    if extension == "sve" and all(read(address, 4) == _CNTD_X0 for address in addresses):
        return set(addresses)
    return set()
