"""The solver banded against those that form the matrix: accuracy, speed, and a million words."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import jaxsem
from jaxsem.system.progress import seconds

from .harness import Finding, Setup, command_cost

CASES: list[dict[str, Any]] = [
    {"attributes": 8, "noise": 0.1, "dims": "16,32,64,128"},
    {"attributes": 8, "noise": 1, "dims": "8,12,16,24"},
    {"attributes": 10, "noise": 1, "dims": "10,16,24,32"},
    {"attributes": 10, "noise": 3, "dims": "10,12,16,24"},
    {"attributes": 8, "noise": 0.3, "dims": "8,12,16,24", "asymmetry": 0.5},
    {"attributes": 9, "noise": 0.5, "dims": "9,12,16,24", "keep": 0.6},
]
QUICK_CASE = {
    "attributes": 3,
    "noise": 1,
    "dims": "1..3",
    "strengths": "uniform:0,1",
    "questions_sample": 2000,
}
sweep = partial(jaxsem.sweep, target="pmi", progress=False)


def _agreement(case: dict[str, Any], realizations: int) -> Iterator[Finding]:
    options: dict[str, Any] = {"strengths": np.linspace(0.9, 0.15, case["attributes"]).tolist()} | case
    dense, banded = (
        sweep(solver=solver, realizations=realizations, **options)["accuracy"]
        .mean("realization")
        .values.ravel()
        for solver in ("auto", "banded")
    )
    name = ", ".join(f"{option} {value}" for option, value in case.items())
    means = [" ".join(f"{mean:.3f}" for mean in by_dim) for by_dim in (dense, banded)]
    yield Finding(
        f"{name}: dense {means[0]}, banded {means[1]}. Largest gap", abs(dense - banded).max(), at_most=0.02
    )


def measure(setup: Setup) -> Iterator[Finding]:
    for case in setup.size(CASES, [QUICK_CASE]):
        yield from _agreement(case, setup.size(200, 2))

    d, top, large, dims = setup.size((14, 32, 20, "20,64"), (3, 3, 3, "1..3"))
    trials = partial(sweep, attributes=d, noise=1, dims=f"1..{top}", questions_sample=2000, realizations=2)
    # Each solver's first run compiles.
    dense, banded = (
        [seconds(partial(trials, solver=solver))[0] for _ in range(2)][1] for solver in ("auto", "banded")
    )
    yield Finding(f"Two trials at d = {d} on the matrix, s", dense)
    yield Finding("Two banded ones, s", banded)
    yield Finding("Times as fast", dense / banded, at_least=20)

    line = f"sweep --attributes {large} --target pmi --noise 8 --dims {dims} --questions-sample 2000"
    cost = command_cost(f"{line} --realizations 2 --solver banded", "--out", setup.scratch / "large")
    yield Finding(f"A banded sweep at d = {large}, as a whole command, s", cost.seconds)
    yield Finding("Its peak, GB", cost.gigabytes, at_most=4)
    yield Finding(
        f"Its time over that of the two trials at d = {d} on the matrix", cost.seconds / dense, at_most=5
    )
