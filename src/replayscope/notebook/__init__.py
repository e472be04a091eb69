"""Widgets for Jupyter.

They place HTML from `present.web`, call `api`, and compute nothing of their own.
"""
