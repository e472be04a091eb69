"""A client of nvoken's API: following, draining, listing and invoking.

`routes` knows how the generations differ. It writes only through a recorder.
"""
