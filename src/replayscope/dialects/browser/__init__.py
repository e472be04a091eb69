"""What AG-UI and the AI SDK share: the `chat` in a browser, and the `stream` of one response.

It knows the events of neither.
"""
