"""Frames to events: a module or a folder for each format, and one `registry`."""
