"""Bytes to frames: SSE, JSON Lines and JSON documents."""
