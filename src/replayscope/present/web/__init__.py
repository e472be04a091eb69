"""The explorer in a browser: for the notebook's widget, and for the page that replays a session."""
