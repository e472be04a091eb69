"""The public Python interface. It is thin, and imports tables, HTML and HTTP only when used."""
