"""Turns a result's dataset into its tables, its CSV file and its plots."""
