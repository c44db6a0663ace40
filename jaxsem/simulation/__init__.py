"""Runs the trials of a model, as sweep, compare and cspmi share them."""
