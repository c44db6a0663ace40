"""Whole studies, each of which returns a dataset, and the runner under them."""
