"""What every front end shows, worked out once. Front ends add only colour and layout.

It reads histories through `core.query`, and imports no front end.
"""
