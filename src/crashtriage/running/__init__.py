"""The work of `run`: starts a command, watches it and its children, and analyzes whatever dies."""
