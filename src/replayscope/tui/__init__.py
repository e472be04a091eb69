"""The terminal app. It draws what `present` gives it, and only the rows that are on screen."""
