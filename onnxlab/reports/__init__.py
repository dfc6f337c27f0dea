"""Findings as data, and how they look as sentences, pages and plots."""
