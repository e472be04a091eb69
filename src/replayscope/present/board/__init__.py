"""Many sessions at once, with the most troubled on top."""
