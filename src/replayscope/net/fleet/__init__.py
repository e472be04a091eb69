"""Records every session of a server that is, or becomes, active."""
