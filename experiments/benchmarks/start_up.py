"""The default sweep as a whole command: with an empty cache, and then with another seed."""

from collections.abc import Iterator

import numpy as np

from .harness import Finding, Setup, command_cost


def measure(setup: Setup) -> Iterator[Finding]:
    line = setup.size("sweep", "sweep --attributes 2 --realizations 2 --dry-run")
    folders = [setup.scratch / str(number) for number in range(setup.size(5, 1))]
    first, second = np.transpose(
        [
            [
                command_cost(line, "--seed", seed, "--out", folder / str(seed), cache=folder).seconds
                for seed in (0, 1)
            ]
            for folder in folders
        ]
    )
    yield Finding("The first default `jaxsem sweep`, from start to plots, s", np.median(first))
    yield Finding("The second, s", np.median(second))
    yield Finding("The second over the first", np.median(second / first), at_most=0.6)
