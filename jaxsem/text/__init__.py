"""This package turns text into co-occurrence counts."""
