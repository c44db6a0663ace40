"""The top 300 eigenpairs of a corpus's PMI: block Lanczos against dense `eigh`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import jaxsem
from jaxsem.system.progress import seconds

from .harness import Finding, Setup


def measure(setup: Setup) -> Iterator[Finding]:
    target = jaxsem.target_matrix(jaxsem.count(setup.corpus, vocab=setup.vocab), "pmi")
    solve = partial(jaxsem.eigenpairs, target, setup.size(300, 10))
    first, top = seconds(partial(solve, solver="lanczos"))
    dense_seconds, dense = seconds(partial(solve, solver="eigh"))
    steady = float(np.median([seconds(partial(solve, solver="lanczos"))[0] for _ in range(3)]))
    yield Finding("Dense eigh, s", dense_seconds)
    yield Finding("Lanczos, first call, s", first)
    yield Finding("Lanczos once compiled, median of three, s", steady)
    yield Finding("Times as fast, first call", dense_seconds / first)
    yield Finding("Times as fast once compiled", dense_seconds / steady, at_least=8)
    yield Finding(
        "Largest relative error of an eigenvalue", np.abs(top.values / dense.values - 1).max(), at_most=1e-3
    )
