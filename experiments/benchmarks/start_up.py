"""The default sweep as a whole command: with an empty cache, and then with another seed."""

from collections.abc import Iterator

import numpy as np

from jaxsem.studies import baseline
from jaxsem.system.progress import steady_seconds

from .harness import Finding, Setup, command_cost
from .hot_path import numpy_trial_of


def _numpy_trial(d: int) -> float:
    trial, matrix = numpy_trial_of(d), baseline.noisy_pmi(np.random.default_rng(0), d, 0.1)
    return steady_seconds(lambda: trial(matrix, False), 2 if d == 8 else 0)


def measure(setup: Setup) -> Iterator[Finding]:
    line = setup.size("sweep", "sweep --attributes 5 --noise 0.1 --realizations 2 --dry-run")
    rounds = []
    for number in range(setup.size(5, 1)):
        folder = setup.scratch / str(number)
        costs = [
            command_cost(line, "--seed", seed, "--out", folder / str(seed), cache=folder) for seed in (0, 1)
        ]
        rounds.append([*(cost.seconds for cost in costs), _numpy_trial(setup.size(8, 5))])
    first, second, numpy = np.transpose(rounds)
    yield Finding("The first default `jaxsem sweep`, from start to plots, s", np.median(first))
    yield Finding("The same in NumPy trials", np.median(first / numpy), at_most=40)
    yield Finding("The second, s", np.median(second))
    yield Finding("The second over the first", np.median(second / first), at_most=0.6)
