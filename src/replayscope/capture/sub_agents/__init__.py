"""Finds the other files of a session, which are mostly the logs of its sub-agents."""
