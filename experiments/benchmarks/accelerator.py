"""Times the work that suits an accelerator, beside NumPy on all cores of its host."""

from collections.abc import Iterator
from functools import partial

import jax
import numpy as np

import jaxsem
from jaxsem.studies import baseline
from jaxsem.system.progress import seconds, steady_seconds

from .harness import Finding, Setup, command_cost, seconds_on_each_core
from .hot_path import NOISE, eigh_on_each_core
from .text_scoring import numpy_answers

# By d: the matrices in a batch of `eigh`, the trials of a sweep, and NumPy's trials on each core.
EIGH_BATCHES = {8: 2048, 10: 128, 12: 4}
TRIALS = {8: 20_000, 10: 1_000, 12: 16}
NUMPY_TRIALS = {8: 20, 10: 1}
NUMPY_TRIAL = """
import os, numpy as np
from experiments.benchmarks.hot_path import numpy_trial_of
from jaxsem.studies.baseline import noisy_pmi
trial = numpy_trial_of({d})
rng = np.random.default_rng(os.getpid())
def work(number):
    trial(noisy_pmi(rng, {d}, {noise}), True)
"""
SCIPY_FITS = """
from experiments.benchmarks.scripts import compare
def work(number):
    compare.main({d}, {fits})
"""


def eigh_seconds(d: int, count: int) -> float:
    """Return the seconds for each matrix of a batch, when all devices do nothing else."""
    if jax.default_backend() == "cpu":
        return eigh_on_each_core(d, max(count // 8, 1))  # Each core takes so many in turn.
    rng = np.random.default_rng(0)
    batch = jax.device_put(np.stack([baseline.noisy_pmi(rng, d, NOISE) for _ in range(count)]))
    solve = jax.jit(jax.numpy.linalg.eigh)
    jax.block_until_ready(solve(batch))
    return steady_seconds(lambda: solve(batch), 1) / count / jax.local_device_count()


def _cold_and_warm(name: str, line: str, setup: Setup, *more: object) -> Iterator[Finding]:
    """Time a whole command with an empty cache of programs, and then with the one that it left."""
    folder = setup.scratch / f"command-{len(list(setup.scratch.iterdir()))}"
    for state in ("cold", "warm"):
        cost = command_cost(line, *more, "--out", folder / state, cache=folder)
        yield Finding(f"{name}, {state}, s", cost.seconds)


def _commands(setup: Setup) -> Iterator[Finding]:
    d, trials, fits = setup.size((8, 50_000, 1_000), (4, 2, 2))
    line = f"sweep --attributes {d} --target pmi --noise {NOISE} --realizations {trials}"
    yield from _cold_and_warm(f"{trials:,} trials at d = {d}", line, setup)

    line = f"compare --attributes {d} --realizations {fits}"
    yield from _cold_and_warm(f"compare with {fits:,} fits", line, setup)
    timed_fits = setup.size(50, 1)
    fit_seconds = seconds_on_each_core(SCIPY_FITS.format(d=d, fits=timed_fits), 1) / timed_fits
    yield Finding("As many fits in SciPy, s", fits * fit_seconds)

    large, dims, trials = setup.size((20, "20,64", 20), (4, "1..3", 2))
    line = f"sweep --attributes {large} --target pmi --noise 8 --dims {dims} --questions-sample 2000"
    line += f" --realizations {trials} --solver banded"
    yield from _cold_and_warm(f"{trials} banded trials at d = {large}", line, setup)


def _text(setup: Setup) -> Iterator[Finding]:
    vocab, dim = setup.size((100_000, 100), (250, 10))
    file = setup.scratch / "vectors.npz"
    line = f"embed --method sgns --vocab {vocab} --dim {dim} {setup.training} --out"
    yield Finding(f"embed on {vocab:,} words, cold, s", command_cost(line, file, setup.corpus).seconds)
    yield from _cold_and_warm("evaluate", "evaluate", setup, file, "--questions", setup.questions_file)

    vectors = jaxsem.WordVectors.load(file)
    evaluate = partial(jaxsem.evaluate, vectors, setup.questions_file, progress=False)
    result = evaluate()
    yield Finding("Accuracy", result["correct"].sum() / result["answered"].sum())
    yield Finding("A second evaluate in Python, s", seconds(evaluate)[0])
    prompts = np.asarray(jaxsem.read_questions(setup.questions_file).encode(vectors.words).prompts)
    table = np.asarray(vectors.embedding.vectors)
    yield Finding("NumPy's answers, s", seconds(partial(numpy_answers, table, prompts))[0])


def _trials(setup: Setup) -> Iterator[Finding]:
    for d, count in setup.size(TRIALS, {5: 2}).items():
        sweep = partial(jaxsem.sweep, attributes=d, target="pmi", noise=NOISE, realizations=count)
        sweep(dry_run=True, progress=False)  # It compiles.
        trial = seconds(partial(sweep, progress=False))[0] / count
        floor = eigh_seconds(d, EIGH_BATCHES.get(d, 2))
        yield Finding(f"At d = {d}, ms a trial", 1e3 * trial)
        yield Finding("Its batched eigh, ms", 1e3 * floor)
        yield Finding("Times that", trial / floor, at_most=2 if d < 12 else None)
        yield Finding("LAPACK's eigh on all cores, ms", 1e3 * eigh_on_each_core(d, NUMPY_TRIALS.get(d, 1)))
        # NumPy would take many minutes for a larger trial.
        if d <= max(NUMPY_TRIALS):
            program = NUMPY_TRIAL.format(d=d, noise=NOISE)
            numpy_trial = seconds_on_each_core(program, NUMPY_TRIALS.get(d, 1))
            yield Finding("NumPy that stops early, on all cores, ms a trial", 1e3 * numpy_trial)
            yield Finding("Times as fast", numpy_trial / trial)


def measure(setup: Setup) -> Iterator[Finding]:
    # Commands come first, since this process keeps whatever memory of the device it has used.
    yield from _commands(setup)
    if setup.corpus:
        yield from _text(setup)
    yield from _trials(setup)
