"""Trials on the PMI with noise 0.1, at all dimensions and on all questions: at d = 8, and then larger."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import jaxsem
from jaxsem.studies import baseline
from jaxsem.system.progress import seconds

from .harness import Finding, Setup, interleaved, seconds_on_each_core

NOISE = 0.1
# For each larger d, the trials of a round and the rounds.
LARGER = {10: (48, 3), 12: (6, 1)}
# SciPy, unlike NumPy, keeps to float32.
EIGH = """
import numpy as np
from scipy.linalg.lapack import ssyevd
from jaxsem.studies.baseline import noisy_pmi
matrices = [noisy_pmi(np.random.default_rng(seed), {d}, {noise}) for seed in range(min({count}, 20))]
def work(number):
    ssyevd(matrices[number % 20], lower=True)
"""


def eigh_on_each_core(d: int, count: int) -> float:
    """Return the seconds for each eigendecomposition, when every core does nothing else."""
    return seconds_on_each_core(EIGH.format(d=d, noise=NOISE, count=count), count)


def numpy_trial_of(d: int) -> Callable[[np.ndarray, bool], np.ndarray]:
    """NumPy's accuracies on a matrix of the binary model. The flag stops at the last positive eigenvalue."""
    questions = jaxsem.BinaryModel(np.zeros(d)).questions()
    prompts = np.asarray(questions.prompts)
    answers = np.asarray(questions.answers[:, 0])
    return lambda matrix, stop_early: baseline.accuracy(baseline.embed(matrix), prompts, answers, stop_early)


def measure(setup: Setup) -> Iterator[Finding]:
    d, rounds, trials, numpy_trials = setup.size((8, 7, 1000, 10), (5, 1, 2, 2))
    trial = numpy_trial_of(d)
    rng = np.random.default_rng(0)
    matrices = [baseline.noisy_pmi(rng, d, NOISE) for _ in range(numpy_trials)]

    def numpy(stop_early: bool) -> None:
        for matrix in matrices:
            trial(matrix, stop_early)

    # The sweep's time includes drawing its matrices and building its dataset. NumPy's includes neither.
    sweep = partial(
        jaxsem.sweep, attributes=d, target="pmi", noise=NOISE, realizations=trials, progress=False
    )
    first, result = seconds(sweep)
    rebuilt = np.asarray(jaxsem.rebuild_trial(result).target)
    gap = trial(rebuilt, False) - result["accuracy"].values[0, 0, 0, 0]
    yield Finding(
        "Largest gap to NumPy's accuracy on one matrix, from K = d", abs(gap[d - 1 :]).max(), at_most=0.005
    )

    floors: list[float] = []
    times = interleaved(
        {
            "jaxsem": sweep,
            "floor": lambda: floors.append(eigh_on_each_core(d, setup.size(500, 2))),
            "NumPy": partial(numpy, False),
            "NumPy that stops early": partial(numpy, True),
        },
        rounds,
    )
    del times["floor"]
    trial_seconds = {
        name: np.array(runs) / (trials if name == "jaxsem" else numpy_trials) for name, runs in times.items()
    }
    for name, runs in trial_seconds.items():
        yield Finding(f"{name}, ms a trial", 1e3 * np.median(runs))
    over_floor = trial_seconds["jaxsem"] / floors
    yield Finding("The floor, float32 eigh with a process on each core, ms a trial", 1e3 * np.median(floors))
    yield Finding("Times the floor", np.median(over_floor), at_most=1.5)
    yield Finding("Least ratio to the floor in a round", min(over_floor))
    yield Finding("Greatest ratio to the floor in a round", max(over_floor))
    yield Finding("Trials a second", 1 / np.median(trial_seconds["jaxsem"]))
    yield Finding("Compiling, s", first - np.median(times["jaxsem"]))
    for name in list(trial_seconds)[1:]:
        ratios = trial_seconds[name] / trial_seconds["jaxsem"]
        yield Finding(f"Times as fast as {name}", np.median(ratios), at_least=30 if name == "NumPy" else None)
    yield Finding("Least ratio to NumPy in a round", min(trial_seconds["NumPy"] / trial_seconds["jaxsem"]))
    yield Finding("Greatest ratio to NumPy in a round", max(trial_seconds["NumPy"] / trial_seconds["jaxsem"]))
    for d, (trials, rounds) in setup.size(LARGER, {}).items():
        larger = partial(sweep, attributes=d, realizations=trials)
        larger(dry_run=True)  # It compiles.
        pairs = [(seconds(larger)[0] / trials, eigh_on_each_core(d, trials // 4)) for _ in range(rounds)]
        yield Finding(f"At d = {d}, ms a trial", 1e3 * np.median([trial for trial, _ in pairs]))
        yield Finding(
            f"At d = {d}, times the floor", np.median(np.divide(*zip(*pairs, strict=True))), at_most=1.7
        )
