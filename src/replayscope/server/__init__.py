"""Local servers: one replays histories as the real API, and one takes snapshot replies."""
