"""OpenAI's two protocols, and the servers that imitate them."""
