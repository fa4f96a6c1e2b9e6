"""From addresses to names: finds each frame's binary, and reads its DWARF and symbol tables."""
