"""Turns blocks into typed parts: prose, code, diffs, output, fields and files."""
