"""What is known about a crash. Every stage fills or reads these classes, and None always means "not known".

The names exported here are the public API. The other classes in this package are internal, and so is every field
that is declared with `repr=False, compare=False`. A new field goes last, and a named tuple never gets one, since
programs unpack it.
"""

from crashtriage.model.audits import AuditFinding, LibraryAudit, Reach
from crashtriage.model.crash import DEEPEST_SIGNAL_HANDLER, Crash
from crashtriage.model.frames import Frame, Hint, HintKind, Location, OffsetBase, Stack, SymbolState, Trust
from crashtriage.model.groups import Group
from crashtriage.model.instructions import Access, AccessKind, Cpu, Instruction, InstructionKind
from crashtriage.model.memory import Code, Mapping
from crashtriage.model.pointers import Pointer, PointerOrigin
from crashtriage.model.reported import Device, Line, Process, Signal, Source, base_name
from crashtriage.model.verdicts import Confidence, Evidence, Notice, Owner, Signature, SourceLine, Verdict

__all__ = [
    "DEEPEST_SIGNAL_HANDLER",
    "Access",
    "AccessKind",
    "AuditFinding",
    "Code",
    "Confidence",
    "Cpu",
    "Crash",
    "Device",
    "Evidence",
    "Frame",
    "Group",
    "Hint",
    "HintKind",
    "Instruction",
    "InstructionKind",
    "LibraryAudit",
    "Line",
    "Location",
    "Mapping",
    "Notice",
    "OffsetBase",
    "Owner",
    "Pointer",
    "PointerOrigin",
    "Process",
    "Reach",
    "Signal",
    "Signature",
    "Source",
    "SourceLine",
    "Stack",
    "SymbolState",
    "Trust",
    "Verdict",
    "base_name",
]
