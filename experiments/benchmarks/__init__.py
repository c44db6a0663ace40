"""Speed and memory against baselines in the same run. Run `python -m experiments.benchmarks`.

Each module has `measure(setup)`, which yields `Finding`s. Those named text_… need a corpus.
"""
