"""HTTP requests with their responses, from a HAR or from the proxy.

`dialect` gives each exchange to `models`, `chats` or `agents`. So it may use the formats of all
three, and none of them may use it.
"""
