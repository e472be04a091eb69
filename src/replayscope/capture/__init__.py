"""What is on disk: input files and folders, HAR, the recording, notes, the catalog, and output.

It may use `dialects`, `framing` and the core. It folds nothing, and opens no socket.
"""
