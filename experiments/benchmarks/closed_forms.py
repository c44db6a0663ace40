"""The noise-free PMI at d = 12 and K = 1…16: closed forms against dense `eigh`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import jaxsem
from jaxsem.system.progress import seconds

from .harness import Finding, Setup


def measure(setup: Setup) -> Iterator[Finding]:
    d = setup.size(12, 4)
    study = jaxsem.Study(strengths=np.linspace(0.9, 0.2, d), target="pmi", noise=0, dims="1..16")
    trial_seconds = {}
    accuracy = {}
    for solver, trials in (("auto", setup.size(500, 2)), ("eigh", 2)):
        sweep = partial(jaxsem.sweep, study, solver=solver, realizations=trials, progress=False)
        accuracy[solver] = sweep()["accuracy"].isel(realization=0)
        trial_seconds[solver] = seconds(sweep)[0] / trials
        yield Finding(f"--solver {solver}, ms a trial", 1e3 * trial_seconds[solver])
    yield Finding("Times as fast", trial_seconds["eigh"] / trial_seconds["auto"], at_least=100)
    yield Finding("Largest gap in accuracy", abs(accuracy["auto"] - accuracy["eigh"]).max(), at_most=1e-6)
