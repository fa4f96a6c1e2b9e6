"""Writes isa/data/cores.json: the extensions of each core and baseline, by asking clang. Made with clang 22."""

import json
import re
import subprocess
import sys
from pathlib import Path

from crashtriage.isa.tables import extensions

TABLE = Path(__file__).parents[1] / "src/crashtriage/isa/data/cores.json"
CLANG = sys.argv[1] if len(sys.argv) > 1 else "clang"
TARGETS = {"arm64": "aarch64-linux-gnu", "arm": "arm-linux-gnueabihf", "x86": "x86_64-linux-gnu"}
WANTED = {
    "arm64": r"(?!generic|cortex-r|apple-s|neoverse-512|cyclone)",
    "arm": r"cortex-[ax]|krait|kryo|exynos|arm1176jzf-s|neoverse",
    "x86": r"(?!generic|.*_|core-|corei7|skx|slm|athlon|opteron|k8-|c3|k6|winchip|lakemont|geode|i[345]86|pentium$)",
}
LEVELS = ["armv8-a", *(f"armv8.{n}-a" for n in range(1, 10)), "armv9-a", *(f"armv9.{n}-a" for n in range(1, 6))]
BASELINES = {
    "arm64": {level: [f"-march={level}"] for level in LEVELS} | {"arm64-v8a": ["-march=armv8-a"]},
    "arm": {level: [f"-march={level}+nocrypto", "-mfpu=neon-fp-armv8"] for level in LEVELS[:7]}
    | {
        "armv6": ["-march=armv6", "-mfpu=vfp"],
        "armv7-a": ["-march=armv7-a", "-mfpu=vfpv3-d16"],
        "armv7ve": ["-march=armv7ve", "-mfpu=neon-vfpv4"],
        "armeabi-v7a": ["-march=armv7-a", "-mfpu=neon"],
    },
    "x86": {},
}
# clang lists a level, or a newer name, and leaves it to the back end to know what that brings.
IMPLIED = {
    "arm64": {
        "v8.1a": "lor", "v8.2a": "ccpp", "v8.4a": "rcpc-immo", "v8.5a": "altnzcv fptoint ccdp", "v8.7a": "xs",
        "sve-bitperm": "sve2-bitperm", "sve-aes": "sve2-aes", "sve-sha3": "sve2-sha3", "sve-sm4": "sve2-sm4",
    },
    "arm": {
        "armv7": "v6t2 v7", "armv7ve": "mp", "armv[89]": "v6t2 v7 mp acquire-release", r"armv8\.[1-9]|armv9": "v8.1a",
        r"armv8\.[3-9]|armv9": "v8.3a", "vfp3d16$": "vfp3", "vfp4d16$": "vfp4", "hwdiv-arm": "mp",
    },
    "x86": {},
}  # fmt: skip


def clang(family: str, *arguments: str) -> str:
    done = subprocess.run(
        [CLANG, f"--target={TARGETS[family]}", *arguments], input="void f(){}", text=True, capture_output=True
    )
    return done.stdout + done.stderr


def features(family: str, flags: list[str]) -> list[str]:
    emit = ["-S", "-emit-llvm", "-o-", "-xc", "-"]
    listed = re.search(
        r'"target-features"="([^"]*)"', clang(family, *flags, *emit) + clang(family, "-m32", *flags, *emit)
    )
    names = {name[1:] for name in listed[1].split(",") if name[0] == "+"} if listed else set()
    for pattern, implied in IMPLIED[family].items():
        names |= set(implied.split()) if any(re.match(pattern, name) for name in names) else set()
    names |= {"mp"} if flags[0] in ("-mcpu=cortex-a5", "-mcpu=cortex-a9") else set()
    names |= {"cmov", "mmx"} if family == "x86" and "sse" in names else set()
    return sorted(names & set(extensions(family)))


def main() -> None:
    families = []
    for family in TARGETS:
        cores = re.findall(r"^\t(\S+)$", clang(family, "--print-supported-cpus"), re.MULTILINE)
        option = "-march" if family == "x86" else "-mcpu"
        flags = {core: [f"{option}={core}"] for core in cores if re.match(WANTED[family], core)} | BASELINES[family]
        rows = ",\n".join(f"{json.dumps(name)}: {json.dumps(features(family, flags[name]))}" for name in sorted(flags))
        families.append(f'"{family}": {{\n{rows}\n}}')
    TABLE.write_text("{\n" + ",\n".join(families) + "\n}\n")


if __name__ == "__main__":
    main()
