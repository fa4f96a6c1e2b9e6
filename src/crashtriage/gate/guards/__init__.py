"""What keeps newer instructions from running on an older CPU."""
