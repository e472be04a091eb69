"""OpenAI's two protocols, `chat` and `responses`, and the servers that imitate them.

It stands on `provider`, and uses no other format.
"""
