"""Measure how far a model is from its reference, and find the nodes that cause the error."""
