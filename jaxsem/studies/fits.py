"""One trial of `compare`: train from a random start, and hold the result against the known optimum."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from optax import GradientTransformation

from ..core.arrays import floats
from ..core.choices import OptimizerName, ProtocolName
from ..core.cooccurrence import Cooccurrence
from ..core.types import Embedding, Questions, Spectrum
from ..linalg.operator import as_operator
from ..montecarlo.identity import first_difference
from ..scoring import agreement
from ..scoring.scorer import score
from ..simulation import noiseless
from ..simulation.sample import SOLVED
from ..system.hosts import Arrays
from ..training.descent import Problem, is_local_minimum, scores_of
from ..training.objectives import L2, Objective
from ..training.trainer import default_block_rows, train
from .sweep import ACCURACY_SLACK

# The ideal score of a pair that never occurs is −inf. Its loss at this score is nil.
LOWEST_SCORE = -80.0


class Pace(NamedTuple):
    """The part of a schedule that is traced, so that fits which differ only here share a program."""

    learning_rate: ArrayLike | None
    init_scale: ArrayLike


@dataclass(frozen=True)
class Fit:
    objective: Objective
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


def _where(is_sound: Array, values: dict[str, Array]) -> dict[str, Array]:
    return {name: jnp.where(is_sound, floats(value), jnp.nan) for name, value in values.items()}


def disagreement(stored: Arrays, fresh: Arrays) -> str | None:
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
