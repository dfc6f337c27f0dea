"""Compare, explain, fix."""
