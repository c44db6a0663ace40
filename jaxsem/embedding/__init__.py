"""From co-occurrences to vectors: targets, eigensolvers, training and vector files."""
