"""One script a figure. Each has a function `make(run)` that returns the figure and its data."""
