"""Objectives, and gradient descent on them."""
