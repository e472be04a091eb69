"""Finds the other files of a session, which are mostly the logs of its sub-agents.

There is a module for each agent's layout, and `finding` asks the right one. They read only the
names and the first lines of files.
"""
