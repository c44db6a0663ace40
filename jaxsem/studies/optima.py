"""The optima of the losses that have weights, where they are known, and how far a fit is from them."""

import jax
import jax.numpy as jnp
from jax import Array

from ..core.arrays import matmul
from ..core.types import Embedding
from ..linalg.eigen import dense_eigh
from ..scoring.agreement import gram_error
from ..training.convergence import is_local_minimum
from ..training.problem import Problem, scores_of

# The ideal score of a pair that never occurs is −inf. Its loss at this score is nil.
LOWEST_SCORE = -80.0


def against_ideal(problem: Problem, learned: Embedding) -> tuple[Array, Array]:
    """The loss of the ideal scores, which bounds all others, and the learned scores' error against them."""
    table = problem.table
    objective = problem.objective

    def sums(block: Array) -> Array:
        rows = jnp.minimum(table.rows(block), table.size - 1)
        cells = table.cells(block)
        is_seen = cells > 0
        ideal = jnp.where(is_seen, objective.ideal(cells, rows, problem.extras), LOWEST_SCORE)
        wanted = objective._identifiable(ideal, is_seen)
        scores = objective._identifiable(scores_of(learned, rows), is_seen)
        errors = jnp.where(is_seen[None], jnp.stack([scores - wanted, wanted]) ** 2, 0)
        terms = jnp.concatenate([objective.losses(ideal, cells, rows, problem.extras)[None], errors]).sum(-1)
        return jnp.where(table.rows(block)[None] < table.size, terms, 0).sum(-1)

    floor, error, norm = jax.lax.map(sums, jnp.arange(table.blocks)).sum(0)
    return floor, jnp.sqrt(error / norm)


def ideal_is_reachable(problem: Problem, dim: int, tolerance: float) -> Array:
    """Whether `dim` dimensions, with the biases, can hold the ideal scores. Else no optimum is known."""
    table = problem.table
    if table.blocks > 1:
        return jnp.array(dim == table.size)
    ideal = problem.objective.ideal(table.cells(0), table.rows(0), problem.extras)
    is_finite = jnp.isfinite(ideal).all()
    ideal = problem.objective._identifiable(jnp.where(is_finite, ideal, 0), jnp.full(ideal.shape, True))
    rest = ideal
    if problem.objective.biases:
        rest = ideal - ideal.mean(0, keepdims=True) - ideal.mean(1, keepdims=True) + ideal.mean()
    beyond = jnp.linalg.svd(rest, compute_uv=False)[dim:]
    return is_finite & (jnp.linalg.norm(beyond) <= 0.01 * tolerance * jnp.linalg.norm(ideal))


def against_closed_form(problem: Problem, vectors: Array) -> tuple[Array, Array]:
    """The least loss of the quadratic model on the top eigenvectors of M*, and the Gram error against that.

    Both are NaN unless it is a minimum among all vectors, as symmetry can make it, and the fit no better.
    """
    table = problem.table
    unknown = jnp.full((), jnp.nan, vectors.dtype)
    if table.blocks > 1:
        return unknown, unknown
    cells = table.cells(0)
    rows = table.rows(0)
    dim = vectors.shape[1]
    ideal = problem.objective.ideal(cells, rows, problem.extras)
    weights = cells + jnp.outer(*problem.extras)
    modes = dense_eigh(ideal)[1][:, -dim:]

    def loads(matrix: Array) -> Array:
        return (modes * matmul(weights * matrix, modes)).sum(0)

    powers = jnp.linalg.solve(jax.lax.map(lambda u: loads(jnp.outer(u, u)), modes.T), loads(ideal))
    best = Embedding(modes * jnp.sqrt(jnp.maximum(powers, 0))[None])
    loss = problem.loss(best)
    slack = float(jnp.finfo(vectors.dtype).eps) ** 0.5
    is_known = is_local_minimum(problem, best) & (loss <= problem.loss(Embedding(vectors)) * (1 + slack))
    return jnp.where(is_known, loss, unknown), jnp.where(is_known, gram_error(vectors, best.vectors), unknown)
