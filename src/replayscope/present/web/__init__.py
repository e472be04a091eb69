"""The explorer in a browser: for the notebook's widget, and for the page that replays a session.

It may use the rest of `present`. Its HTML, styles and scripts are in `present/templates`.
"""
