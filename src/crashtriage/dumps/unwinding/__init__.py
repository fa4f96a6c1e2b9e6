"""Finds the frames of a stopped thread."""
