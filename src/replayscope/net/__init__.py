"""HTTP: the `client`, its `settings`, the reconnect `policy`, and all that is built on them.

It alone opens sockets. It records through `ingest` and `capture`, and presents nothing.
"""
