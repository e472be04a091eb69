"""Frames in, stamped facts out. No IO, no clock, and no name of a format.

Decoders hand over the events of `model`. `fold` stamps them into a ledger that only the core may
touch, and `query`, `diff` and `findings` answer questions about it.
"""
