"""The ledger, and all that writes it. Private to the core."""
