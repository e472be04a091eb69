"""The AI SDK's UI message stream: its events, their `rules`, and the `history` in its requests.

It stands on `browser`, and uses no other format.
"""
