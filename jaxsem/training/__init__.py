"""This package holds the objectives, and minimises them by gradient descent."""
