"""Turns blocks into typed parts: prose, code, diffs, output, fields and files.

`tools` has the presenters of tool calls. It uses the core, and knows no medium.
"""
