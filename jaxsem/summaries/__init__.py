"""Reduces the trials of a result to their means, standard errors and turning points."""
