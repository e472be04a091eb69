"""The main screen, for one session: `screen`, its keys in `actions`, and what its panes draw.

The rest of `tui` holds the other screens, and the widgets that they all share.
"""
