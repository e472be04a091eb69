"""The conversation at a moment, as entries that any medium can draw.

It reads a snapshot and makes `parts`. It knows no medium.
"""
