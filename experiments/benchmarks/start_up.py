"""The default sweep as a whole command: with an empty cache, and then with another seed."""

from collections.abc import Iterator

import numpy as np

import jaxsem
from jaxsem.studies import baseline
from jaxsem.system.progress import steady_seconds

from .harness import Finding, Setup, command_cost


def _numpy_trial(d: int) -> float:
    asked, matrix = (
        jaxsem.BinaryModel(np.zeros(d)).questions(),
        baseline.noisy_pmi(np.random.default_rng(0), d, 0.1),
    )
    prompts, answers = np.asarray(asked.prompts), np.asarray(asked.answers[:, 0])
    return steady_seconds(
        lambda: baseline.accuracy(baseline.embed(matrix), prompts, answers), 2 if d == 8 else 0
    )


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
