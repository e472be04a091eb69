"""What an explorer knows and does: the playhead, the mark, search and the side panes.

It has no screen. The terminal and the widget bind keys to its `model`.
"""
