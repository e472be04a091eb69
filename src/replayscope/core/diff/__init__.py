"""What differs between two snapshots: two moments, two records of a session, or two `runs`.

It reads histories through `query`, and changes nothing.
"""
