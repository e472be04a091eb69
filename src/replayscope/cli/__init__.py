"""The command line. `main` lists the commands by job, and `common` has the options that they share.

It may use any package, and imports them lazily, so that it starts quickly. Data goes to stdout and
everything else to stderr.
"""
