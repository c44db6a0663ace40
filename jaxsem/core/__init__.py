"""Holds the types and conventions that every other part shares."""
