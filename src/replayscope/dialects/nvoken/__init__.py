"""nvoken's streams, pages and turn objects."""
