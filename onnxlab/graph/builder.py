"""The names from `rewrite.py` that the runtime and the search import from here."""

from onnxlab.graph.rewrite import Builder, insert_after_source, swap_names

__all__ = ["Builder", "insert_after_source", "swap_names"]
