"""Gemini's replies (`dialect`), their `parts`, and `arguments` that come in pieces.

It stands on `provider`, and uses no other format.
"""
