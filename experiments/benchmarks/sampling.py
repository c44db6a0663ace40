"""`jaxsem sample` at d = 8, beside `jaxsem count` on what it wrote, as whole commands."""

from collections.abc import Iterator
from typing import cast

import numpy as np
from scipy import stats

import jaxsem

from .harness import Finding, Setup, command_cost


def measure(setup: Setup) -> Iterator[Finding]:
    d, pairs = setup.size((8, 10**7), (3, 10**4))
    folder = setup.scratch
    line = f"sample --attributes {d} --force --out {folder} --pairs"
    small = command_cost(line, pairs // 10)
    large = command_cost(line, pairs)
    counting = command_cost("count --out", folder / "counts.npz", folder / "corpus.txt")
    yield Finding("sample, s", large.seconds)
    yield Finding("count, s", counting.seconds)
    yield Finding("The first over the second", large.seconds / counting.seconds, at_most=2)
    yield Finding("The peak of sample, GB", large.gigabytes)
    yield Finding(
        "That over the peak for a tenth of the pairs", large.gigabytes / small.gigabytes, at_most=1.1
    )

    exact = jaxsem.WordVectors.load(folder / "vectors.npz")
    counts = jaxsem.Counts.load(folder / "counts.npz")
    order = list(map(counts.words.index, exact.words))
    upper = np.triu_indices(2**d)
    strengths = cast(dict[str, list[float]], exact.settings["parameters"])["strengths"]
    joint = np.asarray(jaxsem.BinaryModel(strengths).joint(), np.float64)
    tables = counts.matrix.toarray()[np.ix_(order, order)], 2 * pairs * joint / joint.sum()
    cells = np.array([(table / (1 + np.eye(2**d)))[upper] for table in tables])
    # The χ² law needs five expected counts in a cell, so the rarer cells are pooled.
    is_rare = cells[1] < 5
    pooled = np.column_stack([cells[:, ~is_rare], cells[:, is_rare].sum(1)]) if is_rare.any() else cells
    yield Finding("The p-value of χ² against the model", stats.chisquare(*pooled).pvalue, at_least=0.001)
