"""Requests to models with their responses, from a HAR or any other source of exchanges."""
