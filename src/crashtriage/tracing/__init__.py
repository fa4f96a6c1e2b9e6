"""Names the bad pointer in the source's words, and finds where its value came from."""
