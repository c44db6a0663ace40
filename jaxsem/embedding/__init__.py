"""Comparing and normalising embeddings, however they were made."""
