"""The local servers: how they are hosted, their `faults`, and the `platform` for snapshot replies.

They listen on loopback unless told otherwise, and call no other server.
"""
