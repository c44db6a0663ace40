"""The command sweep."""
