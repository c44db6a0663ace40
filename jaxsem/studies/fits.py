"""Runs one trial of `compare`, which trains from a random start and compares with the known optimum."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from optax import GradientTransformation

from ..core.arrays import floats, matmul
from ..core.choices import RATELESS, OptimizerName, ProtocolName, RunLength, Target
from ..core.cooccurrence import Cooccurrence
from ..core.types import Embedding, Questions, Spectrum
from ..linalg.eigen import eigenpairs
from ..linalg.operator import as_operator
from ..linalg.targets import build_target
from ..models.base import Model
from ..montecarlo.programs import CostEstimate
from ..montecarlo.user_code import Traces, UserCall
from ..scoring import agreement
from ..scoring.kernels import scoring_cells
from ..scoring.scorer import score
from ..simulation import noiseless
from ..simulation.ensemble import Ensemble, Precision
from ..simulation.sample import (
    CHECKS,
    SOLVED,
    SYMMETRIC,
    Perturbations,
    Perturbed,
    draw_sample,
    parameters_of,
    static_floats_of,
)
from ..simulation.shapes import ModelShapes
from ..simulation.trial import accuracies_of
from ..simulation.user_calls import user_calls_of
from ..system.hosts import Arrays
from ..text.counts import Counts
from ..theory.learning import half_learned_step, learning_curves
from ..training.batches import batch_bytes, batch_remedy
from ..training.convergence import is_local_minimum
from ..training.objective import Objective
from ..training.objectives import L2, QWEM, is_plain_l2
from ..training.problem import Problem
from ..training.trainer import Training, default_block_rows, train
from .methods import Budget
from .optima import against_closed_form, against_ideal, ideal_is_reachable
from .sweep import REMEDY, SLACK

# However small the model, a step takes as long as this many operations.
STEP_WORK = 2e6
STEPS_TO_REST = 200  # about, for l2 under an optimiser that finds its own step size
DRAWN_WORK = 6  # A drawn pair brings its negatives.
# Eigenpairs beyond K that are found for text, to see a band of equal eigenvalues that K cuts.
BAND_MARGIN = 16


class Hyperparameters(NamedTuple):
    """Holds the traced part of a schedule, so that fits which differ only here share a program."""

    learning_rate: ArrayLike | None
    init_scale: ArrayLike


@dataclass(frozen=True)
class Fit:
    objective: Objective
    target: Target
    epsilon: float
    dim: int
    protocol: ProtocolName
    tolerance: float
    optimizer: OptimizerName | GradientTransformation
    record_steps: tuple[int, ...]  # the steps that the study records, which may go beyond this fit's
    batch: int | None
    budget: Budget

    def __call__(
        self,
        source: Cooccurrence,
        spectrum: Spectrum,
        questions: Questions,
        key: Array,
        hyperparameters: Hyperparameters,
        has_exact_ties: bool = False,
        model: Model | None = None,
    ) -> dict[str, Array]:
        objective = self.objective
        dim = self.dim
        tolerance = self.tolerance

        # Among equal eigenvalues, a single mode means nothing.
        is_cut = noiseless.cuts_band(spectrum.values)
        is_single = (~is_cut & ~jnp.roll(is_cut, 1) & (spectrum.values > 0))[:dim]

        def accuracies(vectors: Array) -> dict[str, Array]:
            scores = score(vectors, questions, None, self.protocol)
            return {name: values[0] for name, values in accuracies_of(scores, model).items()}

        def observe(embedding: Embedding) -> dict[str, Array]:
            is_finite = jnp.isfinite((embedding.vectors**2).sum() ** 2)
            vectors = jnp.where(is_finite, embedding.vectors, 0)
            error = agreement.gram_error(vectors, agreement.nearest_optimum(spectrum, vectors))
            weights = (matmul(spectrum.vectors[:, :dim].T, vectors) ** 2).sum(1) / spectrum.values[:dim]
            modes = jnp.where(is_single, weights, jnp.nan)
            return _where(is_finite, {"gram_error": error, "modes": modes, **accuracies(vectors)})

        @cache
        def whole_problem() -> Problem:
            data, extras = objective.prepare(source)
            operator = as_operator(data)
            return Problem(objective, operator.table(default_block_rows(operator.size)), extras)

        stop_when = None
        if (first := self.budget.stop_from) is not None:
            if isinstance(objective, L2):
                stop_when = partial(_is_spectral, spectrum, tolerance, first)
            else:
                is_reachable = ideal_is_reachable(whole_problem(), dim, tolerance)
                stop_when = partial(_is_ideal, whole_problem(), is_reachable, tolerance, first)

        result = train(
            source,
            objective,
            dim,
            key=key,
            optimizer=self.optimizer,
            learning_rate=hyperparameters.learning_rate,
            steps=self.budget.most,
            batch=self.batch,
            record=[step for step in self.record_steps if step <= self.budget.most],
            init_scale=hyperparameters.init_scale,
            observe=observe,
            stop_when=stop_when,
            may_diverge=True,
        )
        result = _recorded_at(result, self.record_steps, self.budget.most)
        # LAPACK may print errors, or never return, when it is given NaN.
        learned, raw = jax.tree.map(
            lambda leaf: jnp.where(result.valid, leaf, 0), (result.embedding, result.raw)
        )
        vectors = learned.vectors
        optimum = agreement.nearest_optimum(spectrum, vectors)
        problem = whole_problem()
        record = {name: result.observed[name][-1] for name in ("gram_error", "accuracy")}
        if has_exact_ties:  # An optimiser's error would break them in float64.
            record["accuracy"] = accuracies(vectors.astype(jnp.float32))["accuracy"]
        record["learned_step"] = _first_half(result.step, result.observed["modes"])
        if isinstance(objective, L2):
            optimal_loss = problem.loss(Embedding(optimum))
            product_error = jnp.array(jnp.nan)
            error = record["gram_error"]
            is_known = (optimum != 0).any()
        elif isinstance(objective, QWEM):
            optimal_loss, product_error = against_closed_form(problem, vectors)
            error = product_error
            is_known = jnp.isfinite(optimal_loss)
        else:
            optimal_loss, product_error = against_ideal(problem, learned)
            error = product_error
            is_known = ideal_is_reachable(problem, dim, tolerance)
        loss = problem.loss(learned)
        # These two measure the split between word and context vectors that training itself arrives at.
        scale, mismatch = agreement.proportionality(
            raw.vectors, raw.vectors if raw.context is None else raw.context
        )
        # Every local minimum of l2 is a global one.
        may_be_trapped = not isinstance(objective, L2) and problem.table.blocks == 1
        record |= {
            "procrustes_error": agreement.procrustes_error(vectors, optimum),
            "subspace_angles": agreement.subspace_angles(vectors, optimum),
            "product_error": product_error,
            "loss": loss,
            "excess_loss": loss - optimal_loss,
            "context_scale": scale,
            "context_mismatch": mismatch,
            "at_local_minimum": is_local_minimum(problem, learned) if may_be_trapped else jnp.array(jnp.nan),
        }
        spectral = accuracies(spectrum.embedding(dim).vectors)["accuracy"]
        steps = jnp.full(dim, jnp.nan)
        curves = jnp.full((len(self.record_steps), dim), jnp.nan)
        if isinstance(objective, L2) and self.optimizer == "sgd" and not self.batch:
            rate = jnp.asarray(hyperparameters.learning_rate)
            steps = half_learned_step(spectrum, rate, result.start)
            curves = learning_curves(spectrum, rate, result.start, result.step)
        return _where(result.valid, record) | {
            "spectral_accuracy": jnp.where(is_cut[dim - 1], jnp.nan, spectral),
            "predicted_step": steps,
            "predicted_modes_course": curves,
            "optimal_loss": optimal_loss,
            "matches": jnp.where(
                result.valid, jnp.where(is_known, (error < tolerance).astype(error.dtype), jnp.nan), 0
            ),
            "valid": result.valid,
            "steps_taken": result.steps_taken,
            "converged": result.converged,
            "loss_course": result.loss,
            "singular_values_course": result.singular_values,
            **{f"{name}_course": course for name, course in result.observed.items()},
            SOLVED: spectrum.valid,
        }


class ModelSubject(eqx.Module):
    """Gives a fit the draws of a model. `axes` are those whose names no parameter may have."""

    ensemble: Ensemble
    perturbations: Perturbations
    shapes: ModelShapes
    dtype: Precision
    has_exact_ties: bool
    axes: tuple[str, ...]

    def __call__(
        self, fit: Fit, hyperparameters: Hyperparameters, key: Array, noise_seed: ArrayLike
    ) -> dict[str, Array]:
        sample = draw_sample(self.ensemble, self.perturbations, self.dtype, key, noise_seed)
        source = Perturbed(sample.log_ratio, sample.log_weights)
        spectrum = eigenpairs(build_target(source, fit.target, fit.epsilon), solver="eigh")
        # With drawn pairs, floats are traced in float64 whatever the precision of the fit.
        hyperparameters = jax.tree.map(partial(jnp.asarray, dtype=self.dtype), hyperparameters)
        record = fit(
            source,
            spectrum,
            sample.questions,
            sample.next_key,
            hyperparameters,
            self.has_exact_ties,
            sample.model,
        )
        return record | parameters_of(sample.model, self.axes) | {SYMMETRIC: sample.is_symmetric}


Subject = Callable[[Fit, Hyperparameters, Array, ArrayLike], dict[str, Array]]


def counted(counts: Counts, questions: Questions, most_dims: int, x64: bool) -> Subject:
    """Return what gives a fit the counts of a corpus, and a random start."""

    @cache
    def spectrum(target: Target, epsilon: float) -> Spectrum:
        pairs = min(most_dims + BAND_MARGIN, counts.size)
        return eigenpairs(build_target(counts, target, epsilon), pairs, tolerance=1e-8 if x64 else 1e-4)

    def subject(fit: Fit, hyperparameters: Hyperparameters, key: Array, _: ArrayLike) -> dict[str, Array]:
        seed, realization = jax.random.key_data(key).tolist()
        start = jax.random.fold_in(jax.random.key(seed), realization)
        return fit(counts, spectrum(fit.target, fit.epsilon), questions, start, hyperparameters)

    return subject


class FitTrial(eqx.Module):
    """Runs a fit to a `subject` of up to `size` words."""

    subject: Subject
    fit: Fit
    hyperparameters: Hyperparameters
    size: int
    x64: bool

    @property
    def static_floats(self) -> set[str]:
        subject = self.subject
        return (
            static_floats_of(subject.ensemble, subject.perturbations)
            if isinstance(subject, ModelSubject)
            else set()
        )

    def user_calls(self) -> dict[str, UserCall]:
        subject = self.subject
        if not isinstance(subject, ModelSubject):
            return {}
        return user_calls_of(subject.ensemble, subject.perturbations, subject.shapes, subject.dtype)

    def record(self, key: Array, noise_seed: ArrayLike, run_length: RunLength) -> dict[str, Array]:
        return self.subject(self.fit, self.hyperparameters, key, noise_seed)


def estimate_fit_cost(trial: FitTrial, traces: Traces) -> CostEstimate:
    fit = trial.fit
    size = trial.size
    pairs = DRAWN_WORK * fit.batch if fit.batch else size**2
    # The binary model asks d(d − 1)/8 questions for each of its 2^d words.
    questions = int(size * math.log2(size) ** 2 / 8)
    for_tables = 8 * (12 * size**2 + 60 * size * fit.dim + scoring_cells(questions, size))
    for_batch = batch_bytes(fit.objective, fit.batch or 0, fit.dim, np.float64)
    steps = fit.budget.stop_from or fit.budget.most
    if isinstance(fit.objective, L2) and fit.optimizer in RATELESS:
        steps = min(steps, STEPS_TO_REST)
    return CostEstimate(
        bytes=for_tables + for_batch,
        work=steps * (STEP_WORK + 20.0 * pairs * fit.dim),
        x64=trial.x64,
        remedy=batch_remedy(fit.objective) if for_batch > for_tables else REMEDY,
        # The products of plain l2 run in a library, so optimising the rest of its program gains little.
        tiny_run=math.inf if is_plain_l2(fit.objective) else None,
        is_reusable=isinstance(fit.optimizer, str),
        on_host=not isinstance(trial.subject, ModelSubject),
        checks=CHECKS,
        reproducible=_before_training,
        slack={"losses": 1e-4, "spectral_accuracy": SLACK["accuracy"]},
        revised=["spectral_accuracy"],
    )


def _is_spectral(spectrum: Spectrum, tolerance: float, first: int, step: Array, fit: Embedding) -> Array:
    """Return whether the step `first` is reached, and the fit matches the spectral vectors."""
    # LAPACK may never return when it is given NaN.
    vectors = jnp.where(jnp.isfinite((fit.vectors**2).sum() ** 2), fit.vectors, 0)
    error = agreement.gram_error(vectors, agreement.nearest_optimum(spectrum, vectors))
    return (step >= first) & (error < tolerance)


def _is_ideal(
    problem: Problem, is_reachable: Array, tolerance: float, first: int, step: Array, fit: Embedding
) -> Array:
    """Return whether the step `first` is reached, and the fit has the ideal scores or can never have them."""
    _, error = against_ideal(problem, fit)
    return (step >= first) & (~is_reachable | (error < tolerance))


def _recorded_at(result: Training, record_steps: tuple[int, ...], steps: int) -> Training:
    """Return the fit with a record at each of `record_steps`. Those beyond its `steps` repeat the last."""
    if steps == record_steps[-1]:
        return result
    rows = np.minimum(np.arange(len(record_steps)), len(result.step) - 1)
    history = {name: vars(result)[name] for name in ("step", "loss", "singular_values", "observed")}
    return replace(result, **jax.tree.map(lambda course: course[rows], history))


def _where(is_sound: Array, values: dict[str, Array]) -> dict[str, Array]:
    return {name: jnp.where(is_sound, floats(value), jnp.nan) for name, value in values.items()}


def _first_half(steps: Array, shares: Array) -> Array:
    """Return the step at which each column first reaches a half, interpolated linearly, or NaN if never."""
    after = jnp.argmax(shares >= 0.5, 0)
    steps = steps.astype(shares.dtype)
    before = jnp.maximum(after - 1, 0)
    low, high = (jnp.take_along_axis(shares, record[None], 0)[0] for record in (before, after))
    part = jnp.where(after > 0, (high - 0.5) / (high - low), 0)
    return jnp.where(high >= 0.5, steps[after] - part * (steps[after] - steps[before]), jnp.nan)


def _before_training(trials: Arrays) -> Arrays:
    """Return what does not depend on the course of a fit, since training magnifies round-off."""
    losses = np.column_stack([trials["optimal_loss"], trials["loss_course"][:, 0]])
    return {"losses": losses, "spectral_accuracy": trials["spectral_accuracy"]}
