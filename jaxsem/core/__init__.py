"""Types and helpers that every other part shares."""
