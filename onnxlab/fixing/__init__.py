"""Find the fewest nodes to keep in float32, and prove the result."""
