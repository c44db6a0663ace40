"""Represents targets as operators, and finds their eigenpairs."""
