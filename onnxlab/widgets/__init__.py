"""The explorer. Its buttons change and run a model through the public API."""
