"""The conversation at a moment, as entries that any medium can draw."""
