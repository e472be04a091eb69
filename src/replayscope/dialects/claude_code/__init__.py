"""Claude Code's session logs (`dialect`) and its `stream-json` output (`headless`).

It may use Anthropic's format, since the messages are that. `capture` finds the files.
"""
