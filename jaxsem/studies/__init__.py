"""Holds a module for each command, which checks its options, runs, and returns a dataset."""
