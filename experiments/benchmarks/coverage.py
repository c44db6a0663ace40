"""How often the mean ± 2 standard errors, at the stop, covers the mean of a long run of plain draws."""

from collections.abc import Iterator
from functools import partial
from typing import Final

import numpy as np

import jaxsem

from .harness import Finding, Setup

SAMPLERS: Final = "sobol", "plain"


def measure(setup: Setup) -> Iterator[Finding]:
    d, error, seeds, long = setup.size((5, 0.005, 40, 300_000), (3, 0.05, 1, 128))
    sweep = partial(jaxsem.sweep, attributes=d, target="pmi", noise=[0.1, 1], progress=False)
    truth = jaxsem.summarize(sweep(realizations=long, summary_only=setup.size(True, False), seed=seeds))
    yield Finding("The long run's largest standard error", truth["accuracy_se"].max())
    for sampler in SAMPLERS:
        runs = (sweep(until_error=error, sampler=sampler, seed=seed)[["accuracy"]] for seed in range(seeds))
        covers = [
            abs(summary["accuracy_mean"] - truth["accuracy_mean"]) <= 2 * summary["accuracy_se"]
            for summary in map(jaxsem.summarize, runs)
        ]
        yield Finding(f"{sampler}: the share of cells that are covered", np.mean(covers), at_least=0.9)
        yield Finding(f"{sampler}: the same at the worst K and noise", np.mean(covers, 0).min())
