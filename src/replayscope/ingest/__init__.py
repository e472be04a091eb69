"""Joins bytes to the fold. `reader` recognises an input, and routes its frames to their dialect.

`loading` feeds it from files and `recorder` from the network. It may use `capture` and all below.
"""
