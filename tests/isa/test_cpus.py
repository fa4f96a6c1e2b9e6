import pytest
from support import crash_in, fixture, text_of, verdict_of, warnings_of

from crashtriage import CrashtriageError
from crashtriage.isa.cpus import known_names, machine_named
from crashtriage.isa.tables import extensions, table

OLD = "processor\t: 0\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\nCPU part\t: 0xd08\n"
NEW = "processor\t: 0\nFeatures\t: fp asimd aes crc32 atomics asimdhp asimddp\nCPU implementer\t: 0x41\nCPU part\t: 0xd0b\n"


@pytest.mark.parametrize(
    ("name", "family", "extension", "supports"),
    [
        ("cortex-a53", "arm64", "dotprod", False),
        ("Cortex-A76", "arm64", "dotprod", True),
        ("cortex-a72", "arm64", "aes", None),
        ("bcm2711", "arm64", "aes", False),
        ("raspberry-pi-4", "arm", "aes", False),
        ("sdm835", "arm64", "aes", True),
        ("Snapdragon 835", "arm64", "lse", False),
        ("exynos-9810", "arm64", "fullfp16", False),
        ("cortex-a710", "arm64", "sve", None),
        ("snapdragon-8-gen-1", "arm64", "sve2", False),
        ("snapdragon-8-gen-1", "arm64", "i8mm", True),
        ("armv8-a", "arm64", "lse", False),
        ("armv8.2-a", "arm64", "lse", True),
        ("cortex-a9", "arm", "hwdiv", False),
        ("cortex-a7", "arm", "hwdiv", True),
        ("x86-64-v2", "x86", "avx", False),
        ("x86-64-v3", "x86", "avx2", True),
    ],
)
def test_what_a_cpu_has(name, family, extension, supports):
    assert machine_named(name)[family].supports(extension) is supports


def test_every_name_is_a_cpu_with_known_extensions():
    for name in [*known_names(), *table("cpus.toml")["part"].values()]:
        assert all(cpu.has | cpu.may_have <= set(extensions(family)) for family, cpu in machine_named(name).items())


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(CrashtriageError, match="nearest are snapdragon-835"):
        machine_named("snapdragn-835")


@pytest.mark.parametrize(
    ("listing", "expected"),
    [
        (OLD, ("isa-mismatch", "confirmed")),
        (NEW, ("illegal-instruction", "possible")),
        # An old kernel does not list what this core is known to have.
        (NEW.replace(" asimddp", ""), ("isa-mismatch", "likely")),
        ("Architecture:        aarch64\nModel name:          Cortex-A53\n", ("isa-mismatch", "confirmed")),
        ("Architecture: aarch64\nFlags:        fp asimd crc32\n", ("isa-mismatch", "confirmed")),
    ],
)
def test_a_listing_as_a_file_or_beside_the_crash(tmp_path, listing, expected):
    (tmp_path / "cpuinfo").write_text(listing, "utf-16")
    report = text_of("arm64-dotprod")
    assert verdict_of(crash_in(report, cpu=str(tmp_path / "cpuinfo"))) == expected
    assert verdict_of(crash_in(f"{report}\nThe CPU:\n{listing}")) == expected
    assert verdict_of(crash_in(f"{listing}\n{report}")) == expected


def test_the_listings_of_two_machines_confirm_nothing():
    assert verdict_of(crash_in(f"{text_of('arm64-dotprod')}\nFails on:\n{OLD}\nWorks on:\n{NEW}")) == (
        "isa-mismatch",
        "likely",
    )


def test_a_cpu_of_another_architecture_is_left_out():
    crash = crash_in(fixture("arm64-dotprod"), cpu="nehalem")
    assert (verdict_of(crash), warnings_of(crash)) == (("isa-mismatch", "likely"), ["cpu-ignored"])
