"""Checks a binary against a CPU before it ships: what it holds that the CPU lacks, and whether that is sure to run."""
