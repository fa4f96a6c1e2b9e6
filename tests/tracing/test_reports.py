"""The pointer in reports that show less than a tombstone, in each output, and with a damaged library."""

import random
import re

import pytest
from crashed_builds import FOLDER, analyzed, as_json, crash_of, member, report_of
from support import BINARIES, ENVIRONMENT, crash_in, run, text_of, verdict_of

import crashtriage
from crashtriage.binaries.elf.file import Elf
from crashtriage.output import json_view, markdown_view, reply_view

BUILD = "pointers-clang-arm64-O2"


def without_registers(report):
    return re.sub(r"(?m)^    (?:x\d+|lr|sp|pc) .*\n", "", report)


def test_the_json_has_the_pointer_and_is_read_back():
    crash = crash_of(BUILD, "symbol")
    place = {"function": "symbol", "file": "/src/pointers.cc", "line": 104}
    named = {"expression": "version", "type": "int *", "value": "0x0", "origin": "call", "callee": "dlsym"}
    assert as_json(crash)["pointer"] == named | {"place": place}
    assert crash_in(json_view.line(crash)).pointer == crash.pointer


def test_there_is_no_pointer_without_the_library():
    assert crash_in(report_of(BUILD, "member")).pointer is None


@pytest.mark.parametrize("case", ["member", "string", "function_pointer"])
def test_the_fault_address_does_in_place_of_the_registers(case):
    report = without_registers(report_of(BUILD, case))
    crash = analyzed(BUILD, report)
    assert not crash.registers
    assert crash.pointer == crash_of(BUILD, case).pointer


def test_of_two_arguments_that_may_be_null_neither_is_named_without_evidence():
    report = without_registers(report_of(BUILD, "copy_source")).partition("\nmemory near")[0]
    assert analyzed(BUILD, report).pointer is None


def test_a_frame_that_called_another_function_is_not_taken_for_the_caller():
    """A tail call leaves such a stack."""
    other_caller = re.search(r"#01 .*", report_of(BUILD, "on_stack"))[0]
    crash = analyzed(BUILD, re.sub(r"#01 .*", other_caller, report_of(BUILD, "passed_null")))
    assert (crash.pointer.expression, crash.pointer.passed) == ("node", None)


def test_a_debuggers_stack_gets_the_name_and_the_users_print_settles_it():
    session = text_of("gdb-stripped")
    asked = crash_in(f"{session}(gdb) p head\n$1 = (struct node *) 0x0\n", symbols=BINARIES)
    unasked = crash_in(session, symbols=BINARIES)
    assert (unasked.pointer.expression, unasked.pointer.type, unasked.pointer.value) == ("head", "struct node *", None)
    assert (verdict_of(unasked), verdict_of(asked)) == (
        ("invalid-access", "possible"),
        ("null-dereference", "confirmed"),
    )
    with_source = re.sub(r"(write_null \(\)) from \S+", r"\1 at faults.c:32", session)
    assert "`p head`" in crash_in(with_source, symbols=BINARIES / "x86_64" / "libfaults.so").verdict.next_steps[0]


def test_markdown_and_a_reply_show_expressions_as_code():
    crash = crash_of(BUILD, "element")
    for text in (markdown_view.comment(crash), reply_view.reply([crash])):
        assert "`graph->tensors[index]` is null in nn::Nth (pointers.cc:30), which reads its field `type`." in text


def test_redaction_keeps_the_name():
    crash = crash_in(report_of(BUILD, "argument"), symbols=FOLDER / f"{BUILD}.zip", redact=True)
    assert crash.verdict.summary == crash_of(BUILD, "argument").verdict.summary


def test_the_same_input_gives_the_same_bytes_whatever_the_order_of_sets(monkeypatch):
    archive, outputs = FOLDER / "pointers-gcc-x86_64-O2.zip", set()
    for seed in "123":
        monkeypatch.setitem(ENVIRONMENT, "PYTHONHASHSEED", seed)
        outputs.add(run("analyze", archive, "-s", archive, "--json").stdout)
    (output,) = outputs
    assert output.count('"expression"') > 30


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_loclists", ".debug_str_offsets", ".text"])
def test_a_damaged_library_never_costs_the_verdict(section, tmp_path):
    intact, generator = member(BUILD, "libnn.so"), random.Random(0)
    _, _, offset, size, *_ = Elf(intact, "").section(section)
    for turn in range(8):
        library = bytearray(intact)
        for _ in range(30):
            library[offset + generator.randrange(size)] = generator.randrange(256)
        (path := tmp_path / f"{turn}.so").write_bytes(library)
        analyzer = crashtriage.Analyzer(symbols=path)
        for case in ("member", "passed_member", "other_unit", "global", "virtual_result"):
            assert [crash.verdict.cause for crash in analyzer.text(report_of(BUILD, case))] == ["null-dereference"]
