"""Bytes to frames: SSE, JSON Lines and JSON documents.

It uses only the core, and does not know what a frame means.
"""
