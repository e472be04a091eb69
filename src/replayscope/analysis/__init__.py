"""Tables, statistics, exports and the postmortem. Only modules that need polars import it."""
