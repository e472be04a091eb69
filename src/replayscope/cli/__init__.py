"""The command line. `main` lists the commands by job, and `common` has the options that they share.

It may use any package, but imports one only inside the command that needs it, so that it starts
quickly. Data goes to stdout and everything else to stderr.
"""
