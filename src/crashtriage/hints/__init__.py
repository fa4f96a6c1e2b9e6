"""What a stripped library itself tells of a function that has no name."""
