"""Tables, search and statistics over many files, the comparison of sets, and the `report`.

`history_rows` lays one history out as rows, `tables` unites the rows of many, and `scan` drives
the workers. It may use `present` and all below that. Only modules that need polars import it.
"""
