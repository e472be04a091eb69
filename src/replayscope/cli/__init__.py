"""The command line. Data goes to stdout and everything else to stderr."""
