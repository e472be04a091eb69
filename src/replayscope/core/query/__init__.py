"""All that may be asked of a history. Start with `history` and `snapshot`.

It reads the ledger and builds indexes of its own, but never writes to the ledger.
"""
