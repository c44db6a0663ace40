"""The top K eigenpairs, by block Lanczos with full reorthogonalisation and thick restarts.

Subspace iteration and randomised SVD find the largest magnitudes, and a PMI has many large negative
eigenvalues. Lanczos resolves both ends of the spectrum, so either order can be read off.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import ceil_div, matmul, rank_tolerance
from ..core.spectrum import Spectrum, leading
from .operator import Operator, SparseOperator

MAX_RESTARTS, MAX_PASSES = 60, 5


class Plan(NamedTuple):
    """Sizes: the wanted pairs, the vectors added in a step, those kept at a restart, and the most held."""

    k: int
    block: int
    kept: int
    held: int


class State(NamedTuple):
    """Orthonormal rows and the operator's products with them; the next block, and noise of its shape."""

    basis: Array
    images: Array
    upcoming: Array
    noise: Array


def plan_for(size: int, k: int, block: int) -> Plan | None:
    """None if the matrix is too small to leave room for the iteration."""
    kept = ceil_div(k + max(k // 4, 8), block)
    held = min(max(2 * kept + 2, kept + 8), 3 * size // (4 * block))
    return Plan(k, block, kept * block, held * block) if held >= kept + 2 else None


def _cholesky_orthonormal(block: Array) -> Array:
    """Cheaper than QR, and as good for columns that are already far from parallel."""
    factor = jnp.linalg.cholesky(matmul(block.T, block))
    identity = jnp.eye(len(factor), dtype=block.dtype)
    return matmul(block, jax.scipy.linalg.solve_triangular(factor, identity, lower=True).T)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _start(size: int, dtype: Any, plan: Plan) -> State:
    first, noise = jax.random.uniform(jax.random.key(0), (2, size, plan.block), dtype, -1, 1) / size**0.5
    empty = jnp.zeros((plan.held, size), dtype)
    return State(empty, empty, _cholesky_orthonormal(first), noise)


@partial(jax.jit, donate_argnums=0)
def _extend(state: State, image: Array, start: Any) -> State:
    """Store the upcoming block from row `start`, and make the next one from its `image`."""
    width = image.shape[1]
    basis = lax.dynamic_update_slice_in_dim(state.basis, state.upcoming.T, start, 0)
    images = lax.dynamic_update_slice_in_dim(state.images, image.T, start, 0)

    def without(block: Array, first: Any, count: int) -> Array:
        rows = lax.dynamic_slice_in_dim(basis, first, count)
        is_filled = first + jnp.arange(count) < start + width
        return block - matmul(jnp.where(is_filled, matmul(rows, block).T, 0), rows).T

    # Where the Krylov space runs out, as at low rank, this trace of noise supplies new directions.
    norms, noise = jnp.linalg.norm(image, axis=0), jnp.roll(state.noise, 1, 0)
    block = image / jnp.where(norms > 0, norms, 1) + 16 * jnp.finfo(image.dtype).eps * noise

    def full_pass(carry: Any) -> Any:
        block = without(jnp.linalg.qr(carry[0])[0], 0, len(basis))
        return block, width - (block**2).sum(), carry[2] + 1

    # As a rule an image overlaps only the last two blocks, and one full pass removes the round-off. After a
    # restart or at low rank that pass removes much more, which leaves round-off of its own for another.
    block = without(block, jnp.maximum(start - width, 0), 2 * width)
    block, _, _ = lax.while_loop(
        lambda carry: (carry[1] > 0.5) & (carry[2] < MAX_PASSES),
        full_pass,
        (block, jnp.ones((), block.dtype), 0),
    )
    return State(basis, images, _cholesky_orthonormal(block), noise)


@partial(jax.jit, static_argnums=(1, 2), donate_argnums=0)
def _restart(state: State, plan: Plan, order: str, tolerance: Any) -> tuple[State, Spectrum]:
    """The best pairs within the basis, which then replace its first rows."""
    every_value, rotation = jnp.linalg.eigh(matmul(state.basis, state.images.T))
    values, chosen = leading(every_value, plan.kept, order)
    vectors, products = (matmul(rotation.T[chosen], rows) for rows in (state.basis, state.images))
    residuals = jnp.linalg.norm(products - vectors * values[:, None], axis=1)[: plan.k]
    floor = 4 * rank_tolerance(values.dtype) * jnp.abs(every_value).max()
    converged = (residuals <= tolerance * jnp.abs(values[: plan.k]) + floor).all()
    state = state._replace(
        basis=state.basis.at[: plan.kept].set(vectors), images=state.images.at[: plan.kept].set(products)
    )
    return state, Spectrum(values[: plan.k], vectors[: plan.k].T, residuals, converged, order)


def _host_loop(condition: Callable[[Any], Any], body: Callable[[Any], Any], state: Any) -> Any:
    while condition(state):
        state = body(state)
    return state


def lanczos(
    operator: Operator, plan: Plan, order: str, tolerance: float, restarts: int = MAX_RESTARTS
) -> Spectrum:
    """Iterate until every ‖Tv − λv‖ ≤ tolerance·|λ|, give or take round-off. `valid` says if it got there.

    A dense operator may be traced. A sparse one stays on the host, and so do the loops around it.
    """
    is_traced = not isinstance(operator, SparseOperator) and isinstance(operator.matrix, jax.core.Tracer)
    loop: Any = lax.while_loop if is_traced else _host_loop

    def cycle(carry: Any) -> Any:
        state, _, cycles = carry
        first = (cycles > 0) * plan.kept

        def step(carry: Any) -> Any:
            state, start = carry
            return _extend(state, operator.product(state.upcoming), start), start + plan.block

        state, _ = loop(lambda carry: carry[1] < plan.held, step, (state, first))
        return *_restart(state, plan, order, tolerance), cycles + 1

    def unfinished(carry: Any) -> Any:
        _, spectrum, cycles = carry
        return _needs_more(spectrum) & (cycles <= restarts)

    zeros = np.zeros((operator.size, plan.k), operator.dtype)
    nothing = jax.device_put(Spectrum(zeros[0], zeros, zeros[0], np.False_, order))  # type: ignore[arg-type]
    return loop(unfinished, cycle, (_start(operator.size, operator.dtype, plan), nothing, 0))[1]


@jax.jit
def _needs_more(spectrum: Spectrum) -> Array:
    return ~spectrum.valid & jnp.isfinite(spectrum.residuals).all()


def may_lack_copies(spectrum: Spectrum, block: int) -> bool:
    """A block finds at most `block` copies of an eigenvalue. If it found that many, there may be more."""
    values = np.asarray(spectrum.values)
    slack = np.asarray(spectrum.residuals) + 1e-5 * np.abs(values)
    first, last = slice(0, max(len(values) - block + 1, 0)), slice(block - 1, None)
    fills_block = np.abs(values[first] - values[last]) <= slack[first] + slack[last]
    # More copies of the last eigenvalue would change nothing.
    return bool((fills_block & (np.abs(values[first] - values[-1]) > slack[first] + slack[-1])).any())
