"""Finds the optima of the weighted losses, where they are known, and how far a fit is from them."""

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
    """Return the loss of the ideal scores, which bounds all others, and the learned scores' error."""
    table = problem.table
    objective = problem.objective

    def block_sums(block: Array) -> Array:
        rows = jnp.minimum(table.rows(block), table.size - 1)
        cells = table.cells(block)
        is_seen = cells > 0
        ideal = jnp.where(is_seen, objective.ideal(cells, rows, problem.extras), LOWEST_SCORE)
        wanted = objective._identifiable(ideal, is_seen)
        scores = objective._identifiable(scores_of(learned, rows), is_seen)
        errors = jnp.where(is_seen[None], jnp.stack([scores - wanted, wanted]) ** 2, 0)
        losses = objective.losses(ideal, cells, rows, problem.extras)
        terms = jnp.concatenate([losses[None], errors]).sum(-1)
        return jnp.where(table.rows(block)[None] < table.size, terms, 0).sum(-1)

    least_loss, error, norm = jax.lax.map(block_sums, jnp.arange(table.blocks)).sum(0)
    return least_loss, jnp.sqrt(error / norm)


def ideal_is_reachable(problem: Problem, dim: int, tolerance: float) -> Array:
    """Return whether `dim` dimensions and the biases can hold the ideal scores. Else no optimum is known."""
    table = problem.table
    if table.blocks > 1:
        return jnp.array(dim == table.size)
    ideal = problem.objective.ideal(table.cells(0), table.rows(0), problem.extras)
    is_finite = jnp.isfinite(ideal).all()
    ideal = problem.objective._identifiable(jnp.where(is_finite, ideal, 0), jnp.full(ideal.shape, True))
    rest = ideal
    if problem.objective.biases:
        rest = ideal - ideal.mean(0, keepdims=True) - ideal.mean(1, keepdims=True) + ideal.mean()
    trailing_values = jnp.linalg.svd(rest, compute_uv=False)[dim:]
    return is_finite & (jnp.linalg.norm(trailing_values) <= 0.01 * tolerance * jnp.linalg.norm(ideal))


def against_closed_form(problem: Problem, vectors: Array) -> tuple[Array, Array]:
    """Return the quadratic model's least loss on the top eigenvectors of M*, and the Gram error to that.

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

    def weighted_projections(matrix: Array) -> Array:
        return (modes * matmul(weights * matrix, modes)).sum(0)

    normal_matrix = jax.lax.map(lambda mode: weighted_projections(jnp.outer(mode, mode)), modes.T)
    eigenvalues = jnp.linalg.solve(normal_matrix, weighted_projections(ideal))
    best = Embedding(modes * jnp.sqrt(jnp.maximum(eigenvalues, 0))[None])
    loss = problem.loss(best)
    slack = float(jnp.finfo(vectors.dtype).eps) ** 0.5
    is_minimum = is_local_minimum(problem, best)
    fitted_loss = problem.loss(Embedding(vectors))
    is_known = is_minimum & (loss <= fitted_loss * (1 + slack))
    return jnp.where(is_known, loss, unknown), jnp.where(is_known, gram_error(vectors, best.vectors), unknown)
