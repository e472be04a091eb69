"""Claude Code's session logs and its `stream-json` output."""
