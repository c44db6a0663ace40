"""Analogy questions, the scorer and csPMI."""
