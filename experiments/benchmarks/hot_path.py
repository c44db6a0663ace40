"""Trials at d = 8: the PMI with noise 0.1, all 256 dimensions and all 1,792 questions."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import jaxsem
from jaxsem.studies.bench import baseline
from jaxsem.system.timing import interleaved, seconds

from .harness import Finding, Setup, command_cost

NOISE = 0.1


def measure(setup: Setup) -> Iterator[Finding]:
    d, rounds, trials, numpy_trials = setup.size((8, 5, 1500, 20), (4, 1, 4, 2))
    questions = jaxsem.BinaryModel(np.zeros(d)).questions()
    prompts, answers = np.asarray(questions.prompts), np.asarray(questions.answers[:, 0])
    rng = np.random.default_rng(0)
    matrices = [baseline.noisy_pmi(rng, d, NOISE) for _ in range(numpy_trials)]

    def numpy(stop_early: bool) -> None:
        for matrix in matrices:
            baseline.accuracy(baseline.embed(matrix), prompts, answers, stop_early)

    # The sweep's time includes drawing its matrices and building its dataset. NumPy's includes neither.
    sweep = partial(
        jaxsem.sweep, attributes=d, target="pmi", noise=NOISE, realizations=trials, progress=False
    )
    first, result = seconds(sweep)
    rebuilt = np.asarray(jaxsem.rebuild_trial(result).target)
    gap = baseline.accuracy(baseline.embed(rebuilt), prompts, answers) - result["accuracy"].values[0, 0, 0, 0]
    yield Finding(
        "Largest gap to NumPy's accuracy on one matrix, from K = d", abs(gap[d - 1 :]).max(), at_most=0.005
    )

    times = interleaved(
        {
            "jaxsem": sweep,
            "NumPy": partial(numpy, False),
            "NumPy that stops early": partial(numpy, True),
            "eigh alone": lambda: [np.linalg.eigh(matrix) for matrix in matrices],
        },
        rounds,
    )
    each = {
        name: np.array(runs) / (trials if name == "jaxsem" else numpy_trials) for name, runs in times.items()
    }
    for name, runs in each.items():
        yield Finding(f"{name}, ms a trial", 1e3 * np.median(runs))
    yield Finding("Trials a second", 1 / np.median(each["jaxsem"]))
    yield Finding("Compiling, s", first - np.median(times["jaxsem"]))
    for name in list(each)[1:]:
        ratios = each[name] / each["jaxsem"]
        yield Finding(f"Times as fast as {name}", np.median(ratios), at_least=30 if name == "NumPy" else None)
    yield Finding("Least ratio to NumPy in a round", min(each["NumPy"] / each["jaxsem"]))
    yield Finding("Greatest ratio to NumPy in a round", max(each["NumPy"] / each["jaxsem"]))

    folders = (setup.scratch / str(number) for number in range(rounds))
    line = setup.size("sweep --out", "sweep --attributes 3 --realizations 2 --out")
    times = interleaved(
        {"command": lambda: command_cost(line, next(folders)), "NumPy": partial(numpy, False)}, rounds
    )
    yield Finding("The default `jaxsem sweep`, from start to plots, s", np.median(times["command"]))
    in_trials = np.divide(times["command"], times["NumPy"]) * numpy_trials
    yield Finding("The same in NumPy trials", np.median(in_trials), at_most=40)
