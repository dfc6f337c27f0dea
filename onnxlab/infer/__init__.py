"""Types and shapes."""
