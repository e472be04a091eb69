"""Frames to events, with a module or a folder for each format. `registry` lists them.

`dialect` says what a format has to offer, and `provider` what the models' streams share. A dialect
may use `framing` and `core.model`. It does no IO, and never sees the ledger.
"""
