"""Checks every solver, kernel and objective on the first device against float64 NumPy.

All run under `jit` and `vmap`, as a sweep on an accelerator runs them.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array

from ..core.arrays import matmul
from ..core.choices import PROTOCOLS, RunLength, Target
from ..core.types import Embedding, Questions, Spectrum
from ..linalg.eigen import SOLVERS, TOLERANCE, eigenpairs
from ..linalg.operator import as_operator
from ..models import banded
from ..models.base import low_rank_form
from ..models.binary import BinaryModel
from ..montecarlo.devices import use_all_cores
from ..scoring.kernels import Job
from ..scoring.scorer import KERNELS, score_with
from ..system.progress import progress_bar
from ..training.objective import Objective
from ..training.objectives import L2, SGNS, GloVe
from ..training.problem import Problem
from ..training.trainer import train
from . import baseline
from .sweep import sweep

VMAP_SIZE = 2
OBJECTIVES: dict[str, Objective] = {"l2": L2(), "sgns": SGNS(), "glove": GloVe()}
# Errors are relative to the largest value. A product in TF32 or bfloat16 would be off by about 1e-3.
ROUND_OFF = {"float32": 1e-4, "float64": 1e-9}
# Iterative methods stop at a tolerance, so they may be further off.
ITERATIVE_TOLERANCE = 1e-3
# Round-off may flip the answers to a few questions.
FLIPPED_QUESTIONS = 3
KERNEL_DIMS = (2, 4, 7, 8, 12, 24, 50, 90, 130, 256)
NOISE = 0.1
# So many trials that a call is as large as it gets. Only one call is run.
LONG_SWEEP = 10**8


class Check(NamedTuple):
    """Holds one check, which is run by calling `error`."""

    name: str
    error: Callable[[], float]
    tolerance: float


def _error(actual: Array | np.ndarray, expected: np.ndarray) -> float:
    return float(np.abs(np.asarray(actual, float) - expected).max() / np.abs(expected).max())


def _strengths(d: int) -> np.ndarray:
    return np.linspace([0.9, 0.8], [0.3, 0.4], d).T


def _noisy_pmi(d: int, noise: float) -> np.ndarray:
    upper = np.triu(noise * np.random.default_rng(0).standard_normal((VMAP_SIZE, 2**d, 2**d)))
    return np.stack([baseline.pmi(row) for row in _strengths(d)]) + upper + np.triu(upper, 1).mT


def _gram_error(vectors: Array, matrices: np.ndarray) -> float:
    """Return the error of the vectors' inner products, which do not depend on the signs of eigenvectors."""
    actual = np.asarray(vectors, float)
    expected = np.stack([baseline.embed(matrix)[:, : actual.shape[-1]] for matrix in matrices])
    return _error(actual @ actual.mT, expected @ expected.mT)


def _vmapped(function: Callable[[Array], Array], inputs: np.ndarray) -> Array:
    return jax.jit(jax.vmap(function))(inputs)


def _matmul_error() -> float:
    matrices = np.random.default_rng(0).standard_normal((VMAP_SIZE, 256, 256))
    return _error(_vmapped(lambda matrix: matmul(matrix, matrix), matrices), matrices @ matrices)


def _solver_error(name: str, d: int) -> float:
    def solve(matrix: Array) -> Array:
        tolerance = ITERATIVE_TOLERANCE / 10 if SOLVERS[name].is_iterative else TOLERANCE
        spectrum = eigenpairs(matrix, d, solver=name, tolerance=tolerance)
        return jnp.where(spectrum.valid, spectrum.embedding().vectors, jnp.nan)

    matrices = _noisy_pmi(d, 0.1)
    return _gram_error(_vmapped(solve, matrices), matrices)


def _closed_form_error(target: Target) -> float:
    matrices = np.stack([baseline.pmi(row) for row in _strengths(6)])
    vectors = _vmapped(
        lambda strengths: BinaryModel(strengths).spectrum(target).embedding().vectors, _strengths(6)
    )
    return _gram_error(vectors, matrices if target == "pmi" else np.exp(matrices))


def _banded_error(d: int) -> float:
    """Return the largest error of eigenvalues, overlaps with the signal and angles.

    The reference is the whole band matrix of the same draws.
    """
    k = 12
    noise = 1.0
    keys = jax.random.split(jax.random.key(0), VMAP_SIZE)
    model = BinaryModel(_strengths(d)[0])
    size = 2**d
    rank = d + 1
    basis, core = low_rank_form(model, model.pmi_core(), None)

    def draw(key: Array) -> tuple[Spectrum, Array]:
        band = banded.draw_band(jax.random.split(key)[0], size, rank, size, basis.dtype)
        return banded.banded_spectrum(key, basis, core, noise, k, "value"), band

    spectra, bands = jax.device_get(jax.jit(jax.vmap(draw))(keys))
    errors = [0.0 if spectra.valid.all() else np.inf]
    for values, vectors, band in zip(spectra.values, spectra.vectors.astype(float), bands, strict=True):
        matrix = noise * np.sum([np.diag(band[: size - j, j], -j) for j in range(rank + 1)], 0, dtype=float)
        matrix[:rank, :rank] += np.asarray(core)
        expected, rows = np.linalg.eigh(matrix)
        overlaps = rows[:rank, -k:]
        actual_overlaps = np.asarray(basis).T @ vectors
        errors += [
            _error(values, expected[::-1][:k]),
            _error(actual_overlaps @ actual_overlaps.T, overlaps @ overlaps.T),
            _error(vectors.T @ vectors, np.eye(k)),
        ]
    return float(np.max(errors))


def _kernel_error(name: str, job: Job, vectors: np.ndarray, corners: np.ndarray) -> float:
    """Return the largest error of a scoring kernel, as a number of questions.

    The first table has noise, which below K = 8 puts many words within round-off of a tie.
    """
    questions = Questions(corners[:3].T, corners[3])
    dims = [k for k in KERNEL_DIMS if k in job.dims]
    accuracy = _vmapped(lambda vectors: score_with(KERNELS[name], job, vectors, questions).accuracy, vectors)
    expected = np.stack([baseline.credits(table, corners, dims, job.protocol) for table in vectors])
    errors = np.abs(np.asarray(accuracy)[:, np.searchsorted(job.dims, dims)] - expected)
    errors[0, np.array(dims) < 8] = 0
    return float(errors.max() * corners.shape[1])


def _kernel_checks(precision: str) -> Iterator[Check]:
    asked = BinaryModel(np.zeros(8)).questions()
    corners = np.hstack([asked.prompts, asked.answers]).T
    matrices = _noisy_pmi(8, 0.1)[0], baseline.pmi(_strengths(8)[1])  # The second has exact ties.
    embedded = np.stack([baseline.embed(matrix) for matrix in matrices]).astype(precision)
    # Random words around those of the model fill several tiles.
    spread = embedded[..., :24].std(1, keepdims=True)
    distractors = np.random.default_rng(0).standard_normal((VMAP_SIZE, 9000, 24)) * spread
    with_distractors = np.hstack([distractors, embedded[..., :24]]).astype(precision)
    shifted_corners = corners[:, ::4] + distractors.shape[1]
    cases = (embedded, corners, range(2, 257)), (with_distractors, shifted_corners, (4, 8, 24))
    # A CPU checks the accelerators' kernel too.
    backends = jax.default_backend(), "gpu"
    run_lengths: tuple[RunLength, ...] = ("long", "tiny")
    for name in KERNELS:
        for protocol in PROTOCOLS:
            for backend, run_length, case in itertools.product(backends, run_lengths, cases):
                vectors, asked_corners, dims = case
                job = Job(tuple(dims), protocol, 1, False, vectors.shape[1], backend, run_length)
                if KERNELS[name].supports(job):
                    error = partial(_kernel_error, name, job, vectors, asked_corners)
                    yield Check(f"kernel {name}, {protocol}", error, FLIPPED_QUESTIONS)
                    break


def _objective_error(name: str) -> float:
    """Return the error of the loss, and of its slope in one direction against a central difference."""
    strengths = _strengths(6)
    rng = np.random.default_rng(0)
    point, direction = rng.standard_normal((2, 2, 2**6, 8)) / 2

    def loss_and_slope(strengths: Array) -> Array:
        data, extras = OBJECTIVES[name].prepare(BinaryModel(strengths))
        problem = Problem(OBJECTIVES[name], as_operator(data).table(16), extras)
        loss, gradient = jax.value_and_grad(lambda at: problem.loss(Embedding(*at)))(jnp.asarray(point))
        return jnp.stack([loss, (gradient * direction).sum()])

    def expected(strengths: np.ndarray, step: float = 1e-4) -> list[float]:
        moved = [point + offset * direction for offset in (-2 * step, -step, 0, step, 2 * step)]
        losses = np.array([baseline.loss(name, w @ c.T, baseline.pmi(strengths)) for w, c in moved])
        return [losses[2], losses @ [1, -8, 0, 8, -1] / (12 * step)]

    return _error(_vmapped(loss_and_slope, strengths), np.array([expected(row) for row in strengths]))


def _training_error() -> float:
    vectors = _vmapped(
        lambda strengths: train(BinaryModel(strengths), L2(), 5).embedding.vectors, _strengths(5)
    )
    return _gram_error(vectors, np.stack([baseline.pmi(row) for row in _strengths(5)]))


def checks(precision: str) -> Iterator[Check]:
    exact = ROUND_OFF[precision]
    yield Check("products at full precision", _matmul_error, exact / 10)
    # A TPU's eigh changes its method above 256 words, and cuSOLVER's above 32.
    for name, solver in SOLVERS.items():
        for d in (9,) if solver.is_iterative else (5, 8, 9):
            yield Check(
                f"solver {name}, {2**d} words",
                partial(_solver_error, name, d),
                ITERATIVE_TOLERANCE if solver.is_iterative else exact,
            )
    # The larger band is first reduced to a Krylov space.
    for d in (8, 11):
        yield Check(f"solver banded, {2**d} words", partial(_banded_error, d), banded.TOLERANCE)
    yield Check("closed form of pmi", partial(_closed_form_error, "pmi"), exact)
    yield Check("closed form of ratio", partial(_closed_form_error, "ratio"), exact)
    yield from _kernel_checks(precision)
    for name in OBJECTIVES:
        yield Check(f"objective {name}", partial(_objective_error, name), exact)
    yield Check("training l2 with lbfgs", _training_error, ITERATIVE_TOLERANCE)


def _trials_a_minute(d: int, precision: str) -> float:
    estimate = sweep(
        attributes=d,
        target="pmi",
        noise=NOISE,
        realizations=LONG_SWEEP,
        float64=precision == "float64",
        summary_only=True,
        dry_run=True,
    )
    return float(60 * estimate["trials"] / (estimate["seconds"] - estimate["compile_seconds"]))


def _run_checks(precision: str, progress: bool) -> xr.Dataset:
    with jax.enable_x64(precision == "float64"):
        listed = list(checks(precision))
        errors = []
        with progress_bar(f"Checking in {precision}", len(listed), progress) as advance:
            for check in listed:
                errors.append(check.error())
                advance(1)
    columns = {"error": errors, "tolerance": [check.tolerance for check in listed]}
    result = xr.Dataset({name: ("check", values) for name, values in columns.items()})
    result["passed"] = result["error"] <= result["tolerance"]
    return result.assign_coords(check=[check.name for check in listed])


def check_device(attributes: tuple[int, ...], precisions: tuple[str, ...], progress: bool) -> xr.Dataset:
    use_all_cores()
    parts = [_run_checks(precision, progress) for precision in precisions]
    result = xr.concat(parts, "precision").assign_coords(precision=list(precisions))
    # The speed of a wrong computation is of no use.
    has_passed = result["passed"].all("precision")
    if failed := result["check"][~has_passed].values.tolist():
        result.attrs["failure"] = f"This device disagrees with float64 NumPy in: {'; '.join(failed)}."
        return result
    rates = np.empty((len(precisions), len(attributes)))
    with progress_bar("Timing sweeps", rates.size, progress) as advance:
        for row, column in np.ndindex(rates.shape):
            rates[row, column] = _trials_a_minute(attributes[column], precisions[row])
            advance(1)
    result["trials_a_minute"] = ("precision", "attributes"), rates
    return result.assign_coords(attributes=list(attributes))
