"""The audit's word on each build, against what qemu has shown of it."""

import pytest
from audited_builds import DIES, OLD_CPUS, audit, findings_of

# No direct path without a check leads to these.
ONLY_BY_EMULATION = ("dies_through_a_pointer", "dies_once", "dies_behind_the_wrong_check")
GUARDS = {"stored_pointer": "pointer", "table": "pointer", "field": "dispatch"}


def audit_case(builds, case, **options):
    result = audit(builds / case, cpus=[OLD_CPUS[case.partition("/")[0]]], **options)
    assert result.errors == []
    return result


def own_findings(result):
    """Less those of the compiler's runtime, and the helper library, whose export has no guard of its own."""
    own = [library for library in result.libraries if not library.path.endswith("libhelper.so")]
    return [
        finding for library in own for finding in library.findings if finding.guard not in ("outline-atomic", "probe")
    ]


def test_each_case_does_what_its_name_says():
    assert {case: "/dies_" in case for case in DIES} == DIES


@pytest.mark.parametrize("case", [case for case in DIES if DIES[case]])
def test_a_build_that_dies_fails(builds, case):
    assert audit_case(builds, case).fails != case.endswith(ONLY_BY_EMULATION)
    (finding,) = [finding for finding in findings_of(audit_case(builds, case, emulate=True)) if finding.fails]
    assert finding.emulated == finding.addresses[0]
    assert finding.reach == ("at-load" if case.endswith(("always", "after_a_check", "jni_onload")) else "at-start")


@pytest.mark.parametrize("case", [case for case in DIES if not DIES[case]])
def test_a_build_that_lives_passes(builds, case):
    result = audit_case(builds, case, emulate=True)
    (finding,) = own_findings(result)
    guard = next((guard for ending, guard in GUARDS.items() if case.endswith(ending)), "check")
    assert (result.fails, finding.reach) == (False, "no-guard-seen" if case.endswith("is_called") else "guarded")
    # An optimizer turns one kind of guard into another.
    assert finding.guard == guard or finding.reach != "guarded" or "O2" in case


@pytest.mark.parametrize("emulate", [False, True])
def test_the_path_crosses_libraries(builds, emulate):
    result = audit_case(builds, "x86_64/gcc-O0/dies_in_a_dependency", emulate=emulate)
    (finding,) = [finding for finding in findings_of(result) if finding.fails]
    path = [(call.library, call.function) for call in finding.call_path]
    assert (finding.entry, path) == ("constructor", [("libcase.so", "start"), ("libhelper.so", "helper_fast")])


def test_files_that_are_named_one_by_one_are_one_package(builds):
    folder = builds / "x86_64/gcc-O0/dies_in_a_dependency"
    assert audit(folder / "libcase.so", folder / "libhelper.so").fails
    assert not audit(folder / "libhelper.so").fails


@pytest.mark.parametrize(("arch", "cpu"), [("arm64", "cortex-a76"), ("arm", "cortex-a15"), ("x86_64", "haswell")])
def test_nothing_is_found_for_a_cpu_that_has_it(builds, arch, cpu):
    assert findings_of(audit(builds / arch / "gcc-O0/dies_always", cpus=[cpu], emulate=True)) == []


def test_strict_fails_only_what_has_no_guard(builds):
    assert audit_case(builds, "x86_64/gcc-O0/lives_until_it_is_called", strict=True).fails
    assert not audit_case(builds, "x86_64/gcc-O0/lives_by_a_table", strict=True).fails


def test_emulation_says_how_far_it_came(builds):
    (library,) = audit_case(builds, "x86_64/gcc-O0/lives_in_an_endless_loop", emulate=True).libraries
    assert library.coverage.emulated_to_end == library.coverage.emulated - 1
