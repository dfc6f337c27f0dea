"""Find the fewest nodes to keep in float32, and validate the result."""
