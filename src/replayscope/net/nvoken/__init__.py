"""Following, draining, listing and invoking."""
