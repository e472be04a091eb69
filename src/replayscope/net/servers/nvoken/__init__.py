"""Plays a `script` as nvoken's API. A script comes from a history, an `author` or the `generator`.

`wire` spells it in each generation. It reads histories, and writes no file.
"""
