"""The postmortem: what went wrong, one description of the report, and its two renderers."""
