"""AG-UI: its shorthand, the rules of its official client, and what its events build."""
