"""The ledger of stamped facts, and all that writes it. `fold` hands each event to its module.

It uses only `model`. Nothing outside the core may import it.
"""
