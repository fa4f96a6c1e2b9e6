"""The check for instructions that a CPU lacks, and for how surely they run."""

from typing import TYPE_CHECKING, get_args

from crashtriage.gate.guards.checks import PackageChecks
from crashtriage.gate.guards.variants import baseline_siblings
from crashtriage.gate.library import Library, Node
from crashtriage.gate.reach import Reached, sorted_by_reach
from crashtriage.gate.startup import StartUp
from crashtriage.gate.subject import Subject
from crashtriage.model import Cpu, Notice, Reach
from crashtriage.model.audits import Call, UnsupportedCode

if TYPE_CHECKING:
    from crashtriage.gate.emulation.outcome import Fault, Outcome

_RANKS = {reach: rank for rank, reach in enumerate(get_args(Reach))}
STARTING = ("at-load", "at-start")


class InstructionCheck:
    """Of the libraries of one package that one CPU runs. Their code must have been read."""

    def __init__(self, libraries: list[Library], cpu: Cpu, checks: PackageChecks, *, emulate: bool) -> None:
        self.cpu = cpu
        self.subjects = {library: Subject(library, cpu, checks) for library in libraries}
        for library, sibling in baseline_siblings(libraries, cpu).items():
            self.subjects[library].baseline_sibling = sibling
        self.start_up = StartUp(list(self.subjects.values()))
        for library, subject in self.subjects.items():
            if not subject.baseline_sibling:
                subject.note_start(runs_lacking=library in self.start_up.failing)
        self.emulated: dict[Library, Outcome] = {}
        if emulate:
            from crashtriage.gate.emulation.start import emulate_start

            self.emulated = emulate_start([each for each in self.subjects.values() if not each.baseline_sibling], cpu)

    def reached(self, library: Library) -> list[Reached]:
        """The surest first, and of those the nearest to an entry."""
        faults = self._faults(library)
        nearness = {start: at for at, (each, start) in enumerate(self.start_up.reached_by) if each is library}
        fault_order = {address: index for index, address in enumerate(faults)}

        def rank(found: Reached) -> tuple[int, int, int, int, str, int]:
            if found.reach not in STARTING:
                return 1, _RANKS[found.reach], 0, 0, found.extension, -len(found.addresses)
            ran = min((fault_order.get(address, len(faults)) for address in found.addresses) if faults else [0])
            return 0, ran, _RANKS[found.reach], nearness.get(found.start, 0), "", found.addresses[0]

        return sorted(sorted_by_reach(self.subjects[library], self.start_up, set(faults)), key=rank)

    def findings(self, library: Library) -> list[UnsupportedCode]:
        faults = self._faults(library)
        reached, findings = self.reached(library), []
        # In the order of the file, which is read much faster so.
        examples = {address: library.text_at(address) for address in sorted(each.addresses[0] for each in reached)}
        names = {start: library.function_name(start) for start in sorted({each.start for each in reached})}
        for start, extension, addresses, reach, guard in reached:
            ran = next((address for address in faults if address in addresses), None) if reach in STARTING else None
            example = examples[addresses[0]]
            findings.append(
                UnsupportedCode(self.cpu.name, extension, reach, names[start], addresses, example, guard, ran)
            )
        return findings

    def explain(self, library: Library, finding: UnsupportedCode) -> None:
        """Adds its place in the source, and the way to it."""
        locations, _ = library.image.locate(finding.addresses[0])
        if locations:
            finding.file, finding.line = locations[-1].file, locations[-1].line
        if found := self.way_to(library, finding.addresses[0] if finding.emulated is None else finding.emulated):
            finding.entry, way = found
            finding.call_path = [Call(each.name, each.function_name(start), start) for each, start in way]

    def way_to(self, library: Library, address: int) -> tuple[str, list[Node]] | None:
        """The entry's name, and the functions from it to the instruction."""
        if fault := self._faults(library).get(address):
            return fault.entry, fault.way
        found = self.start_up.way_to((library, library.layout.function_at(address).start))
        return (found[0].name, found[1]) if found else None

    def warnings(self, library: Library) -> list[Notice]:
        subject, label, cpu = self.subjects[library], library.image.label, self.cpu.name
        lacking, warnings = subject.lacking, []
        commonest = ", ".join(extension for extension, _ in lacking.commonest[:3])
        if subject.baseline_sibling and commonest:
            text = f"{label} needs {commonest}, which {cpu} lacks. It passes as a variant of"
            text += f" {subject.baseline_sibling.name}, so the program must check the CPU before it loads this one"
            warnings.append(Notice("cpu-variant", text))
        elif subject.is_built_throughout:
            text = f"{label} seems built for a newer CPU throughout: {lacking.share:.0%} of its functions"
            warnings.append(Notice("built-for-newer-cpu", f"{text} use {commonest}, which {cpu} lacks"))
        if lacking.optional:
            text = f"{label} also uses {', '.join(sorted(lacking.optional))}, which {cpu} may lack"
            warnings.append(Notice("optional-extension", f"{text}; name a SoC to settle it"))
        return warnings

    def _faults(self, library: Library) -> "dict[int, Fault]":
        return self.emulated[library].faults if library in self.emulated else {}
