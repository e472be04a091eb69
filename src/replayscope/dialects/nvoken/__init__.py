"""nvoken's streams, pages and turn objects, in all three generations.

`rows` has the saved rows and `deltas` the previews. It uses no other format.
"""
