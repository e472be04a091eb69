"""Codex's logs. `dialect` hands each line to the `rollout` of the file that it is from.

It may use OpenAI's items, since the history is made of those. `capture` finds the files.
"""
