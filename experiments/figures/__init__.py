"""Holds one script for each figure, whose function `make(run)` returns the figure and its data."""
