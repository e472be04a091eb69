"""All that may be asked of a history."""
