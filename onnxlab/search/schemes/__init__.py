"""The ways in which the search can lower precision."""
