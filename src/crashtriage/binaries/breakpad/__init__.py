"""Breakpad's text format for symbols, which `dump_syms` writes (docs/symbol_files.md in Breakpad)."""
