"""What a CPU says of itself: through cpuid, the auxiliary vector and AArch64's ID registers.

An extension that it only may have is denied, so that the code for it stays out of the run.
"""

from crashtriage.isa.hwcaps import HWCAP_WORDS
from crashtriage.isa.tables import extensions
from crashtriage.model import Cpu

# By leaf and register, the bit of each extension. From Intel's and AMD's manuals.
_CPUID_BITS = {
    (
        1,
        "ecx",
    ): "sse3=0 pclmul=1 ssse3=9 fma=12 cx16=13 sse4.1=19 sse4.2=20 movbe=22 popcnt=23 aes=25 xsave=26 xsave=27 "
    "avx=28 f16c=29 rdrnd=30",
    (1, "edx"): "cmov=15 mmx=23 sse=24 sse=25 sse2=26",
    (7, "ebx"): "fsgsbase=0 bmi=3 avx2=5 bmi2=8 avx512f=16 avx512dq=17 rdseed=18 adx=19 avx512ifma=21 clflushopt=23 "
    "clwb=24 avx512cd=28 sha=29 avx512bw=30 avx512vl=31",
    (
        7,
        "ecx",
    ): "avx512vbmi=1 avx512vbmi2=6 gfni=8 vaes=9 vpclmulqdq=10 avx512vnni=11 avx512bitalg=12 avx512vpopcntdq=14",
    (0x80000001, "ecx"): "sse4.2=0 bmi2=5 sse4a=6 xop=11 fma4=16 tbm=21",
}
# The highest leaves and the vendor; a family and a model that no table of known CPUs has; FPU, TSC, CMPXCHG8B; 64 bits.
_CPUID_CONSTANTS = {
    (0, "eax"): 7, (0, "ebx"): 0x756E6547, (0, "edx"): 0x49656E69, (0, "ecx"): 0x6C65746E, (1, "eax"): 0x600,
    (1, "ebx"): 0x800, (1, "edx"): 0x111, (0x80000000, "eax"): 0x80000001, (0x80000001, "edx"): 1 << 29 | 1 << 11,
}  # fmt: skip
# Words of /proc/cpuinfo: those that every CPU has, and those that come with the word of one of our extensions.
_ALWAYS = "fp asimd cpuid half thumb fastmult edsp tls"
_COMES_WITH = {"pmull": "aes", "sha1": "sha2", "fphp": "asimdhp", "sm3": "sm4", "sha512": "sha3", "pacg": "paca"}
# By ID_AA64ISAR0_EL1's fields: the shift, and the value that says so.
_ISAR0 = {"aes": (4, 2), "sha2": (12, 1), "crc": (16, 1), "lse": (20, 2), "rdm": (28, 1), "dotprod": (44, 1)}
_ID_CONSTANTS = {"midr_el1": 0x410F0000, "id_aa64pfr0_el1": 0x11, "mpidr_el1": 1 << 31}


def cpuid(cpu: Cpu, leaf: int, subleaf: int, register: str) -> int:
    bits = (pair.split("=") for pair in _CPUID_BITS.get((leaf, register), "").split())
    features = sum(1 << int(bit) for name, bit in bits if name in cpu.has and (leaf != 7 or subleaf == 0))
    return features | _CPUID_CONSTANTS.get((leaf, register), 0)


def enabled_state(cpu: Cpu) -> int:
    """What xgetbv gives: the registers that the kernel saves."""
    return 0x3 | (0x4 if "avx" in cpu.has else 0) | (0xE0 if "avx512f" in cpu.has else 0)


def hwcaps(cpu: Cpu) -> tuple[int, int]:
    words = {*_ALWAYS.split(), *(extensions(cpu.family)[name].cpuinfo for name in cpu.has)}
    first, second = (
        sum(1 << bit for bit, word in enumerate(listed.split()) if _COMES_WITH.get(word, word) in words)
        for listed in HWCAP_WORDS.get(cpu.family, ("", ""))
    )
    return first, second


def id_register(cpu: Cpu, name: str) -> int:
    if name == "id_aa64isar0_el1":
        return sum(value << shift for extension, (shift, value) in _ISAR0.items() if extension in cpu.has)
    return _ID_CONSTANTS.get(name, 0)
