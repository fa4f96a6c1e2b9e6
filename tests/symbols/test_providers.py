"""Symbols can come from any provider, and in any format."""

from support import crash_in, tombstone, warnings_of

from crashtriage.binaries.image import Image, Symbol
from crashtriage.isa.inspection import inspect
from crashtriage.model import Location
from crashtriage.symbols.provider import Provider, Search, Wanted, search
from crashtriage.symbols.symbolizer import Symbolizer

GEMM = Symbol("gemm", 0x1000, 8)
SDOT_AND_RET = bytes.fromhex("a294874e c0035fd6")


class OneFunction(Image):
    """The least that a format has to give, and its code."""

    def __init__(self):
        super().__init__("one-function", "arm64", 8, "00112233")

    def locate(self, address):
        return [Location(GEMM.name, "gemm.c", 7)], "symtab"

    def symbol_at(self, address):
        return GEMM

    def symbols(self):
        return [GEMM]

    def code_ranges(self):
        return [range(GEMM.address, GEMM.address + GEMM.size)]

    def read(self, address, size):
        return SDOT_AND_RET[address - GEMM.address :][:size]


class Answering(Provider):
    def __init__(self, answer):
        super().__init__()
        self.answer, self.asked = answer, []

    def find(self, wanted):
        self.asked.append(wanted)
        return self.answer


def test_a_binary_that_is_not_elf_names_a_frame_and_gives_its_instruction():
    crash = crash_in(tombstone("4 (SIGILL)", "00001000  /data/libapp.so (BuildId: 00112233)"))
    provider = Answering(Search([OneFunction()], is_proved=True))
    (image,) = Symbolizer([provider]).name_frames(crash).values()
    inspect(crash, image, {})
    assert provider.asked == [Wanted("libapp.so", "00112233", "arm64")]
    assert (crash.frames[0].innermost, crash.instruction.extension) == (("gemm", "gemm.c", 7), "dotprod")
    assert warnings_of(crash) == []


def test_providers_are_asked_until_one_proves_a_match():
    by_name, proved = Search([OneFunction()]), Search([OneFunction()], is_proved=True)
    providers = [Answering(by_name), Answering(proved), Answering(proved)]
    assert search(providers, Wanted("libapp.so")) is proved
    assert [len(provider.asked) for provider in providers] == [1, 1, 0]


def test_with_no_match_a_near_miss_is_the_answer():
    other_build = Search([], state="build-id-mismatch", is_near_miss=True)
    assert search([Answering(Search([])), Answering(other_build)], Wanted("libapp.so")) is other_build
