"""This package holds word vectors with their words, and the files that hold them."""
