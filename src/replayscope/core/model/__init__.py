"""The types: the `frames` that come in, the `events` that they mean, and the `facts` that are kept.

Every package may use it. It uses no other part of the core but the small helpers beside it.
"""
