"""What the fuzzer drives. Each target takes any bytes, returns what it read of them, and raises only on a bug."""

import io
import json
import lzma
import pkgutil
import shutil
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import crashtriage
from crashtriage.binaries.breakpad.image import BreakpadImage
from crashtriage.binaries.elf.file import DAMAGE, Elf
from crashtriage.binaries.elf.image import ElfImage
from crashtriage.gate.auditor import Auditor
from crashtriage.model.registers import REGISTER_FILES
from crashtriage.output import json_view, markdown_view, sarif_view, terminal, text_view
from crashtriage.symbols.local_files import LocalFiles

# The fuzzer sees only into what is imported while it starts.
for module in pkgutil.walk_packages(crashtriage.__path__, "crashtriage."):
    if not module.name.endswith("__main__"):
        import_module(module.name)

FIXTURES = Path(__file__).parents[2] / "fixtures"
REPORTS = [
    FIXTURES / "reports" / f"{name}.txt"
    for name in ("arm64-dotprod", "arm-unchecked-malloc", "x86_64-unchecked-malloc", "gdb-stripped")
]
OLD_CORES = Auditor(cpus=["cortex-a53", "cortex-a9", "core2"], page_size="16k", emulate=True)
_SEEDS = {
    "text": "re*/*.*", "elf": "binaries/*/*", "dwarf": "binaries/dwarf/*-*-*", "core": "dumps/*/[en]*.core.xz",
    "minidump": "dumps/*/*.dmp.xz", "breakpad": "dumps/symbols/*", "split": "split/*",
}  # fmt: skip
# One Analyzer, so that its libraries are read once.
DUMP_READER = crashtriage.Analyzer(
    symbols=FIXTURES / "dumps", sysroot=FIXTURES / "known", on_error=lambda error: raise_our_faults(error)
)


def seeds(target):
    """The bytes of each."""
    files = sorted(FIXTURES.glob(_SEEDS[target]))
    return [lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes() for file in files]


def raise_our_faults(error):
    if "a bug in crashtriage" in error.text:
        raise error.__cause__


def text(data):
    return _shown(list(crashtriage.Analyzer(on_error=raise_our_faults).text(data)))


def core(data):
    return _shown(list(DUMP_READER.text(data)))


minidump = core


def breakpad(data):
    try:
        return _looked_up(BreakpadImage(data, "fuzzed"))
    except ValueError:
        return []


def split(data):
    """The bytes stand in turn for a library, and for the file that holds the rest of each library's DWARF."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for file in (FIXTURES / "split").glob("*.so"):
            shutil.copy(file, folder)
        for name in ("fuzzed.dwp", "gcc-5-shapes.dwo", "clang-4-shapes.dwo", "dwz-gnu.common", "dwz-5.common"):
            Path(folder, name).write_bytes(data)
        return [found for image in LocalFiles([folder]).all_images() for found in _looked_up(image)]


def _shown(crashes):
    for crash in crashes:
        json.loads(json_view.line(crash))
        markdown_view.comment(crash)
        text_view.show(terminal.console_for(io.StringIO()), crash)
    sarif_view.document(crashes, [])
    return crashes


def elf(data):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name in ("libocr.so", "libfaults.so"):
            Path(folder, name).write_bytes(data)
        analyzer = crashtriage.Analyzer(symbols=folder, on_error=raise_our_faults)
        for report in REPORTS:
            list(analyzer.text(report.read_text().replace("(BuildId:", "(")))
        list(analyzer.text("Fatal signal 4 (SIGILL), code 1, fault addr 0x7a00000760 in tid 7 (a)"))
        audit = OLD_CORES.audit([str(Path(folder, "libocr.so"))])
        for error in audit.errors:
            raise_our_faults(error)
        return audit.libraries


def dwarf(data):
    try:
        library = ElfImage([Elf(data, "fuzzed")])
    except DAMAGE:
        return []
    return _looked_up(library)


def _looked_up(library):
    """Each address's names. Its unwind rule is tried too."""
    addresses = [address for code in library.code_ranges()[-3:] for address in code[:4000:100]]
    registers = dict.fromkeys(
        (name for file in REGISTER_FILES.values() for name in (file.pc, *file.by_dwarf_number)), 0x1000
    )
    for rule in filter(None, map(library.frame_rule, addresses)):
        with suppress(LookupError, ValueError):
            rule.caller(registers, lambda address: 0x2000)
    return [library.locate(address) for address in addresses]
