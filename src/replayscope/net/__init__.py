"""HTTP, the reconnect policy, and what is built on them."""
