"""Records every session of a server that is, or becomes, active.

`discovery` finds them, and each becomes a `member`. It asks the server through `net.nvoken`.
"""
