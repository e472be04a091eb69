"""The terminal app. `app` picks the first screen, and `explorer` is the main one.

It draws what `present` gives it, and only the rows that are on screen. It alone imports Textual.
"""
