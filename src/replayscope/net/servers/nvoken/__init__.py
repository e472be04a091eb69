"""Plays histories and made-up sessions as nvoken's API."""
