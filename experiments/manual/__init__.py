"""The tools that build the manual in docs/."""
