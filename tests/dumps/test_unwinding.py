"""Each means of finding a caller, against eu-stack and against each other."""

import json

import pytest
from recorded_dumps import FOLDER, LIBC_SYMBOLS, PROGRAM, crash_of, names_in, stacks_of
from support import RECORDED, run

from crashtriage.binaries.dwarf.expressions import evaluate
from crashtriage.binaries.elf.exidx import Instructions

BY_EU_STACK = json.loads((RECORDED / "eu-stack.json").read_text())
# eu-stack loses the caller of a null pointer.
del BY_EU_STACK["call"]


def pcs_of(crash):
    return sorted([hex(frame.pc) for frame in frames] for frames in stacks_of(crash))


def without_section(program, name, folder):
    """A copy in which the section has another name."""
    copy = folder / "deaths"
    copy.write_bytes(program.read_bytes().replace(name + b"\0", b"x" * len(name) + b"\0"))
    return copy


@pytest.mark.parametrize("name", BY_EU_STACK)
def test_every_threads_frames_equal_eu_stacks(name):
    crash = crash_of(f"x86_64/{name}.core")
    assert pcs_of(crash) == sorted([hex(int(pc, 16)) for pc in stack] for stack in BY_EU_STACK[name])
    assert {frame.trust for frames in stacks_of(crash) for frame in frames} == {"context", "cfi"}


@pytest.mark.parametrize("name", ["null.dmp", "assert.dmp", "throw.core", "deadlock.core"])
def test_breakpads_records_give_what_the_program_itself_does(name):
    by_elf, by_records = crash_of(f"x86_64/{name}"), crash_of(f"x86_64/{name}", symbols=LIBC_SYMBOLS.parent)
    assert pcs_of(by_records) == pcs_of(by_elf)
    assert names_in([by_records.blamed_frame]) == names_in([by_elf.blamed_frame])


def test_a_call_through_a_null_pointer_has_its_caller():
    for arch in ("x86_64", "arm64", "arm"):
        frames = crash_of(f"{arch}/call.core").frames
        assert [(frames[0].pc, frames[0].trust), frames[1].trust] == [(0, "context"), "link"]
        assert names_in(frames)[:2] == ["Notify", "main"]


def test_arms_own_table_serves_where_there_is_no_other(tmp_path):
    program = without_section(FOLDER / "arm" / "deaths", b".debug_frame", tmp_path)
    frames = crash_of("arm/exhaust.core", symbols=program).frames
    callers = [frame for frame in frames if names_in([frame]) in (["Reserve"], ["main"])]
    assert [frame.trust for frame in callers] == ["cfi", "cfi"]


def test_frame_pointers_lead_through_a_library_that_is_missing():
    frames = crash_of("arm64/raise-again.core").frames
    assert names_in(frames)[:5] == ["RaiseAgain", "RaiseAgainWithInfo", "Prepare", "UseNull", "main"]
    assert [frame.trust for frame in frames if frame.module == "deaths"][:4] == [
        *["frame-pointer"] * 2,
        "context",
        "cfi",
    ]


def test_the_text_view_marks_each_guess():
    shown = run("analyze", FOLDER / "arm64/deadlock.core.xz", "-s", FOLDER / "arm64/deaths", "--full").stdout
    assert "(by frame pointer)" in shown


def test_scanning_is_the_last_resort_and_is_marked():
    crash = crash_of("arm/deadlock.core")
    assert (names_in([crash.blamed_frame]), crash.blamed_frame.trust) == (["Audit"], "scan")
    assert "found by scanning" in crash.verdict.summary


def test_a_stale_frame_of_the_allocator_makes_no_heap_corruption():
    crash = crash_of("x86_64/assert.dmp", symbols=PROGRAM)
    assert (crash.verdict.cause, names_in([crash.blamed_frame])) == ("abort", ["CheckRows"])


@pytest.mark.parametrize(("pc", "cfa"), [(0x1026, 0x808), (0x102B, 0x810)])
def test_the_expression_of_a_plt_stub(pc, cfa):
    expression = bytes.fromhex("7708 8000 3f1a 3b2a 3324 22")
    assert evaluate(expression, [], {7: 0x800, 16: pc}.__getitem__, {}.__getitem__, 64) == cfa


def test_an_expression_that_loops_is_given_up():
    with pytest.raises(ValueError, match="does not end"):
        evaluate(bytes.fromhex("2ffdff"), [], {}.__getitem__, {}.__getitem__, 64)


def test_arms_instructions_pass_over_locals_and_doubles_and_then_pop():
    # sp = r7; sp += 8; pop d8-d9; pop r4, r5, lr
    caller = Instructions(bytes.fromhex("97 01 c981 a9 b0")).caller(
        {"pc": 1, "sp": 0, "r7": 100}, lambda address: address
    )
    assert caller == {"sp": 136, "r7": 100, "r4": 124, "r5": 128, "pc": 132}
