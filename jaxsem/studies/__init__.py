"""A file for each command, which checks its options, runs, and returns a dataset."""
