"""Targets as operators, and their eigenpairs."""
