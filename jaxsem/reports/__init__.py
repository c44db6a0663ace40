"""From a result's dataset to its tables, its CSV file and its plots."""
