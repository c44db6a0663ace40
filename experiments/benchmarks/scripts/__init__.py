"""The scripts that a researcher would write in place of jaxsem's commands. None imports jaxsem or JAX.

Each has a `main`, which takes keywords and returns its numbers. This runs one as a whole command:

    python -m experiments.benchmarks.scripts compare '{"attributes": 6, "realizations": 10}'
"""
