"""Peak memory at a million words in closed form, and at 16,384 words with noise."""

from collections.abc import Iterator

import numpy as np

import jaxsem

from .harness import Finding, Setup, command_cost, python_cost

SPECTRUM = """
import numpy, jaxsem
model = jaxsem.BinaryModel(numpy.linspace(0.9, 0.2, {d}))
model.spectrum("{target}", {dim}).embedding().vectors.block_until_ready()
"""


def measure(setup: Setup) -> Iterator[Finding]:
    d, dim = setup.size((20, 64), (2, 3))
    for target in ("pmi", "ratio"):
        cost = python_cost("-c", SPECTRUM.format(d=d, dim=dim, target=target))
        yield Finding(f"{target} embedding at d = {d}, K = {dim}, GB", cost.gigabytes, at_most=2)

    d, noisy_d = setup.size((20, 14), (5, 5))
    out = setup.scratch / "exact"
    cost = command_cost(
        f"sweep --attributes {d} --target pmi --noise 0 --dims {d - 2}..{d} --realizations 2 --out", out
    )
    error = np.abs(jaxsem.load_result(out)["accuracy"].values - [0.25, 0.5, 1]).max()
    yield Finding(f"Noise-free sweep at d = {d}, s", cost.seconds)
    yield Finding("Its peak, GB", cost.gigabytes, at_most=4)
    yield Finding("Its largest gap to 0.25, 0.5 and 1", error, at_most=1e-6)

    line = f"sweep --attributes {noisy_d} --target pmi --noise 1 --dims 1..32 --questions-sample 2000"
    cost = command_cost(line, "--realizations", 2, "--out", setup.scratch / "noisy")
    yield Finding(f"Noisy sweep at d = {noisy_d}, s", cost.seconds)
    yield Finding("Its peak, GB", cost.gigabytes, at_most=6)
