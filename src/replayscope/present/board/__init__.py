"""Many sessions at once, with the most troubled on top.

`vitals` sums up one session, and `model` sorts and filters them. It draws nothing.
"""
