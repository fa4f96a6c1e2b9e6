"""Finds the rule for an address in whichever of a file's unwind tables has one."""

from functools import cached_property

from crashtriage.binaries.dwarf.call_frames import CallFrames
from crashtriage.binaries.elf import exidx, unwind
from crashtriage.binaries.elf.file import Elf
from crashtriage.binaries.frame_rules import FrameRule
from crashtriage.model.registers import RegisterFile


class FrameTables:
    """Those of one file. Its methods raise one of DAMAGE on a damaged table."""

    def __init__(self, elf: Elf, registers: RegisterFile) -> None:
        self.elf = elf
        self._registers = registers

    def exact_rule(self, address: int) -> FrameRule | None:
        """From the tables that describe every instruction."""
        return self._from_eh_frame(address) or self._debug_frame.rule_at(address)

    def arm_rule(self, address: int) -> FrameRule | None:
        entry = unwind.exidx_entry(self.elf, address) if self.elf.has_code else None
        return None if entry is None else exidx.instructions_of(self.elf, entry)

    def _from_eh_frame(self, address: int) -> FrameRule | None:
        if self._eh_frame_address is None:
            return None
        if self._address_in_index is None:
            return self._eh_frame.rule_at(address)
        entry = unwind.eh_frame_entry(self.elf, address)
        return None if entry is None else self._eh_frame.rule_at(address, entry - self._eh_frame_address)

    @cached_property
    def _eh_frame_address(self) -> int | None:
        """A static program may have the section with no index, and a library the index with no section headers."""
        if not self.elf.has_code:
            return None
        section = self.elf.section(".eh_frame")
        return section.address if section else self._address_in_index

    @cached_property
    def _address_in_index(self) -> int | None:
        return unwind.eh_frame_address(self.elf)

    @cached_property
    def _eh_frame(self) -> CallFrames:
        data = self.elf.contents(".eh_frame") or self.elf.loaded_from(self._eh_frame_address or 0)
        return CallFrames(data, self._eh_frame_address, self._registers)

    @cached_property
    def _debug_frame(self) -> CallFrames:
        return CallFrames(self.elf.contents(".debug_frame"), None, self._registers)
