"""Widgets for Jupyter. They place HTML from `present`, and compute nothing of their own."""
