"""One trial of `compare`: train from a random start, and hold the result against the known optimum."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from optax import GradientTransformation

from ..core.arrays import floats
from ..core.cooccurrence import Cooccurrence
from ..core.parsing import OptimizerName, ProtocolName, Target
from ..core.types import Embedding, Questions, Spectrum
from ..linalg.eigen import eigenpairs
from ..linalg.operator import as_operator
from ..linalg.targets import build_target
from ..montecarlo.identity import first_difference
from ..montecarlo.programs import Traits
from ..scoring import agreement
from ..scoring.scorer import score
from ..simulation import noiseless
from ..simulation.ensemble import Ensemble, Precision
from ..simulation.outline import Outline
from ..simulation.sample import (
    CHECKS,
    SOLVED,
    SYMMETRIC,
    Perturbations,
    Perturbed,
    draw_sample,
    parameters_of,
)
from ..system.hosts import Arrays
from ..text.counts import Counts
from ..training.descent import Problem, is_local_minimum, scores_of
from ..training.objectives import L2, Objective
from ..training.trainer import default_block_rows, train
from .sweep import ACCURACY_SLACK, REMEDY

# The ideal score of a pair that never occurs is −inf. Its loss at this score is nil.
LOWEST_SCORE = -80.0


# However small the model, a step takes as long as this many operations.
STEP_WORK = 2e6
# Eigenpairs beyond K that are found for text, to see a band of equal eigenvalues that K cuts.
BAND_MARGIN = 16


class Pace(NamedTuple):
    """The part of a schedule that is traced, so that fits which differ only here share a program."""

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
    steps: int

    def __call__(
        self,
        source: Cooccurrence,
        spectrum: Spectrum,
        questions: Questions,
        key: Array,
        pace: Pace,
        has_exact_ties: bool = False,
    ) -> dict[str, Array]:
        objective, dim, tolerance = self.objective, self.dim, self.tolerance

        def accuracy(vectors: Array) -> Array:
            return score(vectors, questions, None, self.protocol).accuracy[0]

        def observe(embedding: Embedding) -> dict[str, Array]:
            is_finite = jnp.isfinite((embedding.vectors**2).sum() ** 2)
            vectors = jnp.where(is_finite, embedding.vectors, 0)
            error = agreement.gram_error(vectors, agreement.nearest_optimum(spectrum, vectors))
            # An optimiser's error would break true ties in float64. Elsewhere, float32 would make false ones.
            scored = vectors.astype(jnp.float32) if has_exact_ties else vectors
            return _where(is_finite, {"gram_error": error, "accuracy": accuracy(scored)})

        result = train(
            source,
            objective,
            dim,
            key=key,
            optimizer=self.optimizer,
            learning_rate=pace.learning_rate,
            steps=self.steps,
            init_scale=pace.init_scale,
            observe=observe,
            may_diverge=True,
        )
        # LAPACK may print errors, or never return, when it is given NaN.
        learned, raw = jax.tree.map(
            lambda leaf: jnp.where(result.valid, leaf, 0), (result.embedding, result.raw)
        )
        vectors = learned.vectors
        optimum = agreement.nearest_optimum(spectrum, vectors)
        data, extras = objective.prepare(source)
        size = len(vectors)
        problem = Problem(objective, as_operator(data).table(default_block_rows(size)), extras)
        record = {name: course[-1] for name, course in result.observed.items()}
        if isinstance(objective, L2):
            optimal_loss, product_error = problem.loss(Embedding(optimum)), jnp.array(jnp.nan)
            error, is_known = record["gram_error"], (optimum != 0).any()
        else:
            optimal_loss, product_error = _against_ideal(problem, learned)
            error, is_known = product_error, _ideal_is_reachable(problem, dim, tolerance)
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
            "at_local_minimum": is_local_minimum(problem, raw) if may_be_trapped else jnp.array(jnp.nan),
        }
        is_cut = noiseless.cuts_band(spectrum.values)[dim - 1]
        return _where(result.valid, record) | {
            "spectral_accuracy": jnp.where(is_cut, jnp.nan, accuracy(spectrum.embedding(dim).vectors)),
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


class Drawn(eqx.Module):
    """Gives a fit the draws of a model. `varied` are the axes whose names no parameter may have."""

    ensemble: Ensemble
    damage: Perturbations
    outline: Outline = eqx.field(static=True)
    dtype: Precision
    has_exact_ties: bool
    varied: tuple[str, ...]

    def __call__(self, fit: Fit, pace: Pace, key: Array, noise_seed: ArrayLike) -> dict[str, Array]:
        sample = draw_sample(self.ensemble, self.damage, self.dtype, key, noise_seed)
        source = Perturbed(sample.log_ratio, sample.log_weights)
        spectrum = eigenpairs(build_target(source, fit.target, fit.epsilon), solver="eigh")
        record = fit(source, spectrum, sample.questions, sample.next_key, pace, self.has_exact_ties)
        return record | parameters_of(sample.model, self.varied) | {SYMMETRIC: sample.is_symmetric}


Subject = Callable[[Fit, Pace, Array, ArrayLike], dict[str, Array]]


def counted(counts: Counts, questions: Questions, most_dims: int, x64: bool) -> Subject:
    """Gives a fit the counts of a corpus, and a random start."""

    @cache
    def spectrum(target: Target, epsilon: float) -> Spectrum:
        pairs = min(most_dims + BAND_MARGIN, counts.size)
        return eigenpairs(build_target(counts, target, epsilon), pairs, tolerance=1e-8 if x64 else 1e-4)

    def subject(fit: Fit, pace: Pace, key: Array, _: ArrayLike) -> dict[str, Array]:
        seed, realization = jax.random.key_data(key).tolist()
        start = jax.random.fold_in(jax.random.key(seed), realization)
        return fit(counts, spectrum(fit.target, fit.epsilon), questions, start, pace)

    return subject


class FitTrial(eqx.Module):
    """A fit to a `subject` of up to `size` words."""

    subject: Subject
    fit: Fit
    pace: Pace
    size: int
    x64: bool
    is_reusable: bool

    def __call__(self, key: Array, noise_seed: ArrayLike, is_brief: bool) -> dict[str, Array]:
        return self.subject(self.fit, self.pace, key, noise_seed)

    def traits(self) -> Traits:
        size, dim = self.size, self.fit.dim
        return Traits(
            8 * (12 * size**2 + 60 * size * dim),
            self.fit.steps * (STEP_WORK + 20.0 * size**2 * dim),
            self.x64,
            REMEDY,
            is_reusable=self.is_reusable,
            on_host=not isinstance(self.subject, Drawn),
            checks=CHECKS,
            disagreement=_disagreement,
            revised=("spectral_accuracy",),
        )


def _where(is_sound: Array, values: dict[str, Array]) -> dict[str, Array]:
    return {name: jnp.where(is_sound, floats(value), jnp.nan) for name, value in values.items()}


def _disagreement(stored: Arrays, fresh: Arrays) -> str | None:
    """Training magnifies round-off, so only what does not depend on its course can tell two studies apart."""
    old, new = (
        {"optimal_loss": each["optimal_loss"], "loss_course": each["loss_course"][0]}
        for each in (stored, fresh)
    )
    return first_difference(old, new) or first_difference(
        stored, fresh, ["spectral_accuracy"], ACCURACY_SLACK
    )


def _against_ideal(problem: Problem, learned: Embedding) -> tuple[Array, Array]:
    """The loss of the ideal scores, which bounds all others, and the learned scores' error against them."""
    table, objective = problem.table, problem.objective

    def sums(block: Array) -> Array:
        rows, cells = jnp.minimum(table.rows(block), table.size - 1), table.cells(block)
        ideal = jnp.where(cells > 0, objective.ideal(cells, rows, problem.extras), LOWEST_SCORE)
        errors = jnp.where(cells[None] > 0, jnp.stack([scores_of(learned, rows) - ideal, ideal]) ** 2, 0)
        terms = jnp.concatenate([objective.losses(ideal, cells, rows, problem.extras)[None], errors]).sum(-1)
        return jnp.where(table.rows(block)[None] < table.size, terms, 0).sum(-1)

    floor, error, norm = jax.lax.map(sums, jnp.arange(table.blocks)).sum(0)
    return floor, jnp.sqrt(error / norm)


def _ideal_is_reachable(problem: Problem, dim: int, tolerance: float) -> Array:
    """Whether `dim` dimensions, with the biases, can hold the ideal scores. Else no optimum is known."""
    table = problem.table
    if table.blocks > 1:
        return jnp.array(dim == table.size)
    ideal = problem.objective.ideal(table.cells(0), table.rows(0), problem.extras)
    is_finite = jnp.isfinite(ideal).all()
    rest = ideal = jnp.where(is_finite, ideal, 0)
    if problem.objective.biases:
        rest = ideal - ideal.mean(0, keepdims=True) - ideal.mean(1, keepdims=True) + ideal.mean()
    beyond = jnp.linalg.svd(rest, compute_uv=False)[dim:]
    return is_finite & (jnp.linalg.norm(beyond) <= 0.01 * tolerance * jnp.linalg.norm(ideal))
