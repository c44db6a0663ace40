"""The trials and the time to a standard error of 0.002, with Sobol points and with plain draws."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

import jaxsem
from jaxsem.studies import baseline
from jaxsem.system.progress import seconds

from .harness import Finding, Setup
from .hot_path import numpy_trial_of

sweep = partial(jaxsem.sweep, target="pmi", progress=False)


def _numpy_trial(d: int, noise: float) -> float:
    """Its time, with the scoring stopped at the last positive eigenvalue."""
    trial = numpy_trial_of(d)
    rng = np.random.default_rng(0)
    times = [seconds(lambda: trial(baseline.noisy_pmi(rng, d, noise), True))[0] for _ in range(5)]
    return float(np.median(times))


def measure(setup: Setup) -> Iterator[Finding]:
    sizes, error, plain_trials, seeds = setup.size(((7, 8), 0.002, 2048, 3), ((3,), 0.05, 128, 1))
    for d, noise in product(sizes, setup.size((0.1, 1.0), (1.0,))):
        # Plain draws need as many trials as their variance says.
        plain = sweep(attributes=d, noise=noise, realizations=plain_trials, seed=seeds)["accuracy"].squeeze()
        needs = plain.var("realization", ddof=1) / error**2
        numpy_trial = _numpy_trial(d, noise)
        for least, target in ((1, 4), (d, 15)):
            study = partial(sweep, attributes=d, noise=noise, dims=f"{least}..{2**d}", until_error=error)
            runs = [seconds(partial(study, seed=seed)) for seed in range(seeds)]
            stops = [result["stopped_at"].item() for _, result in runs]
            needed = needs[least - 1 :].max().item()
            name = f"d = {d}, σ = {noise:g}, K ≥ {least}"
            yield Finding(f"{name}: trials of plain draws", needed)
            yield Finding(f"{name}: trials with Sobol points, of {stops}", np.median(stops))
            yield Finding(f"{name}: times fewer", needed / np.median(stops), at_least=target)
            # The first run may have compiled.
            trial_seconds = min(time / stop for (time, _), stop in zip(runs, stops, strict=True))
            yield Finding(f"{name}: s, once compiled", trial_seconds * np.median(stops))
            yield Finding(f"{name}: s of plain NumPy, from the time of a trial", numpy_trial * needed)
