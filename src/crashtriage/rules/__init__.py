"""From facts to a verdict. A rule is a pure function from a crash to findings; the engine ranks them."""
