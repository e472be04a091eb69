"""The findings that are judged at a moment, because a later frame could cure them.

It reads snapshots, and changes nothing. The other findings are written by the fold.
"""
