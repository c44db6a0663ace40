"""Reads analogy questions, scores embeddings, and computes csPMI."""
