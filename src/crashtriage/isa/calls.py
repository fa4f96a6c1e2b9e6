"""Names the function that a call goes to, through the PLT where it has to."""

from crashtriage.isa.decoder import Decoder, Flow, decoder_for
from crashtriage.symbols.library import Library


def mode_at(library: Library, address: int) -> str | None:
    """The architecture; on 32-bit ARM "arm" or "thumb", or None if the file does not say."""
    if library.arch != "arm":
        return library.arch
    symbol = library.symbol_at(address)
    return ("thumb" if symbol.is_thumb else "arm") if symbol else None


def resolve(library: Library, decoder: Decoder, flow: Flow) -> tuple[str | None, int | None]:
    """The callee's symbol, and its address if it is in this library."""

    def read() -> tuple[str | None, int | None]:
        slot = flow.slot
        if flow.target is not None:
            start = flow.target & ~1 if library.arch == "arm" else flow.target
            stubs = decoder_for(library.arch) or decoder
            slot = stubs.plt_slot(library.code(start, 24), start, library.dynamic.tag("PLTGOT"))
            if slot is None:
                symbol = library.symbol_at(start)
                return symbol.name if symbol and symbol.address == start else None, flow.target
        imported = library.dynamic.slot_symbol(slot) if slot is not None else None
        return (imported[0], imported[1] or None) if imported else (None, None)

    return library.guarded(library.image, "relocation table", read) or (None, None)
