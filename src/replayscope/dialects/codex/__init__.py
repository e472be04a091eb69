"""The rollouts of the Codex CLI: one file for each thread, which tells most things twice."""
