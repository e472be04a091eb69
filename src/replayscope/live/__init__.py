"""Talking to a server. Everything is written once, as coroutines; `background` runs them."""
