"""Bytes to frames, and frames to events.

A *framing* (`sse`, `json_lines`, `documents`) says where frames begin and end. A *dialect*
(`nvoken`, `replies`, `anthropic`, ...) says what they mean. `recognition` picks one of each by
content, and `reader` drives them into the fold.
"""
