"""Go's report of a fatal signal. The layout is that of Go 1.26."""

import pytest
from support import crash_in, crashes_in, verdict_of

HEAD = """SIGILL: illegal instruction
PC=0x48b420 m=0 sigcode=2
signal arrived during cgo execution
instruction bytes: {}
"""
VPXOR, SDOT = "0xc5 0xf9 0xef 0xc0 0xc3 0x66 0x66 0x2e 0xf 0x1f 0x84 0x0 0x0 0x0 0x0 0x0", "0x20 0x94 0x82 0x4e"
GOROUTINE = "\ngoroutine 1 [syscall]:\nmain._Cfunc_run()\n\t_cgo_gotypes.go:46 +0x3a fp=0xb38 sp=0xb10 pc=0x48b2fa\n"


@pytest.mark.parametrize(
    ("code", "rest", "arch", "mnemonic"),
    [
        (VPXOR, "runtime.goexit({})\n\truntime/asm_amd64.s:1771 +0x1\n", "x86_64", "vpxor"),
        (VPXOR, GOROUTINE * 400 + "\nrax    0x48b440\nrip    0x48b420\n", "x86_64", "vpxor"),
        (SDOT, "\nr0      0x0\nr29     0xffffe0\nlr      0x48b400\npc      0x48b420\n", "arm64", "sdot"),
    ],
    ids=["by an assembly file", "by registers far below", "by AArch64's registers"],
)
def test_the_instruction_is_decoded_once_the_architecture_shows(code, rest, arch, mnemonic):
    crash = crash_in(HEAD.format(code) + GOROUTINE + rest)
    assert (crash.arch, crash.instruction.text.split()[0], crash.verdict.cause) == (arch, mnemonic, "isa-mismatch")


def test_with_no_architecture_only_a_named_cpu_lets_the_bytes_be_decoded():
    assert crash_in(HEAD.format(VPXOR)).verdict.cause == "illegal-instruction"
    assert verdict_of(crash_in(HEAD.format(VPXOR), cpu="nehalem")) == ("isa-mismatch", "confirmed")


@pytest.mark.parametrize(
    "head",
    [
        "SIGSEGV: segmentation violation\nPC=0x48b430 m=0 sigcode=1 addr=0x10\n",
        "fatal error: unexpected signal during runtime execution\n"
        "[signal SIGSEGV: segmentation violation code=0x1 addr=0x10 pc=0x48b430]\n",
    ],
)
def test_a_fault_has_its_code_and_address(head):
    crash = crash_in(head + GOROUTINE)
    assert (crash.signal.code, crash.signal.fault_address, crash.pc) == ("SEGV_MAPERR", 0x10, 0x48B430)
    assert crash.verdict.cause == "null-dereference"


def test_an_abort_is_one_crash_with_the_last_words_before_it():
    crash = crash_in(
        "terminate called after throwing an instance of 'std::bad_alloc'\n"
        "SIGABRT: abort\nPC=0x7f0000001000 m=0 sigcode=18446744073709551610\n" + GOROUTINE
    )
    assert (crash.signal.code, crash.verdict.cause) == ("SI_TKILL", "out-of-memory")


def test_a_dump_asked_for_with_sigquit_is_no_crash():
    assert crashes_in("SIGQUIT: quit\nPC=0x48b430 m=0 sigcode=0\n" + GOROUTINE) == []
