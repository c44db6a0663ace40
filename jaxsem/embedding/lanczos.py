"""The top K eigenpairs, by block Lanczos with full reorthogonalisation and thick restarts.

Subspace iteration and randomised SVD find the largest magnitudes, and a PMI has many large negative
eigenvalues. Lanczos resolves both ends of the spectrum, so either order can be read off.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core.arrays import ceil_div, matmul, rank_tolerance
from ..core.operator import Operator, SparseOperator
from ..core.spectrum import Spectrum, leading

MAX_RESTARTS = 60


class Plan(NamedTuple):
    """Sizes: the wanted pairs, the vectors added in a step, those kept at a restart, and the most held."""

    k: int
    block: int
    kept: int
    held: int


class State(NamedTuple):
    """Orthonormal vectors and the operator's products with them, block by block, and the next block."""

    basis: Array
    images: Array
    upcoming: Array
    key: Array


def plan_for(size: int, k: int, block: int) -> Plan | None:
    """None if the matrix is too small to leave room for the iteration."""
    kept = ceil_div(k + max(k // 4, 8), block)
    held = min(max(2 * kept + 2, kept + 8), 3 * size // (4 * block))
    return Plan(k, block, kept * block, held * block) if held >= kept + 2 else None


def _orthonormal(block: Array) -> Array:
    return jnp.linalg.qr(block)[0]


def _cholesky_orthonormal(block: Array) -> Array:
    """Cheaper than `_orthonormal`, and as good for columns that are already far from parallel."""
    factor = jnp.linalg.cholesky(matmul(block.T, block))
    identity = jnp.eye(len(factor), dtype=block.dtype)
    return matmul(block, jax.scipy.linalg.solve_triangular(factor, identity, lower=True).T)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _start(size: int, dtype: Any, plan: Plan) -> State:
    key, first = jax.random.split(jax.random.key(0))
    empty = jnp.zeros((plan.held // plan.block, size, plan.block), dtype)
    return State(empty, empty, _orthonormal(jax.random.normal(first, (size, plan.block), dtype)), key)


@partial(jax.jit, donate_argnums=0)
def _extend(state: State, image: Array, index: Any, restarted: Any) -> State:
    """Store the upcoming block as number `index`, and make the next one from its `image`."""
    basis, images = state.basis.at[index].set(state.upcoming), state.images.at[index].set(image)

    def without(block: Array, first: Any) -> Array:
        def subtract(number: Any, block: Array) -> Array:
            return block - matmul(basis[number], matmul(basis[number].T, block))

        return lax.fori_loop(first, index + 1, subtract, block)

    # Where the Krylov space runs out, as at low rank, this trace of noise supplies new directions.
    key, noise_key = jax.random.split(state.key)
    norms = jnp.linalg.norm(image, axis=0)
    noise = jax.random.uniform(noise_key, image.shape, image.dtype, -1, 1) / len(image) ** 0.5
    block = image / jnp.where(norms > 0, norms, 1) + 16 * jnp.finfo(image.dtype).eps * noise
    # Except after a restart, an image overlaps only the last two blocks. The second pass removes round-off.
    block = _orthonormal(without(block, jnp.where(restarted, 0, jnp.maximum(index - 1, 0))))
    return State(basis, images, _cholesky_orthonormal(without(block, 0)), key)


@partial(jax.jit, static_argnums=(1, 2), donate_argnums=0)
def _restart(state: State, plan: Plan, order: str, tolerance: Any) -> tuple[State, Spectrum]:
    """The best pairs within the basis, which then replace its first blocks."""
    size = state.basis.shape[1]
    basis, images = (blocks.swapaxes(0, 1).reshape(size, -1) for blocks in state[:2])
    every_value, rotation = jnp.linalg.eigh(matmul(basis.T, images))
    values, chosen = leading(every_value, plan.kept, order)
    vectors, products = matmul(basis, rotation[:, chosen]), matmul(images, rotation[:, chosen])
    residuals = jnp.linalg.norm(products - vectors * values, axis=0)[: plan.k]
    floor = 4 * rank_tolerance(values.dtype) * jnp.abs(every_value).max()
    converged = (residuals <= tolerance * jnp.abs(values[: plan.k]) + floor).all()

    def stored(blocks: Array, columns: Array) -> Array:
        return blocks.at[: plan.kept // plan.block].set(columns.reshape(size, -1, plan.block).swapaxes(0, 1))

    state = state._replace(basis=stored(state.basis, vectors), images=stored(state.images, products))
    return state, Spectrum(values[: plan.k], vectors[:, : plan.k], residuals, converged, order)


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
        first = jnp.where(cycles == 0, 0, plan.kept // plan.block).astype(jnp.int32)

        def step(carry: Any) -> Any:
            state, index = carry
            return _extend(state, operator.product(state.upcoming), index, index == first), index + 1

        state, _ = loop(lambda carry: carry[1] < plan.held // plan.block, step, (state, first))
        return *_restart(state, plan, order, tolerance), cycles + 1

    def unfinished(carry: Any) -> Any:
        _, spectrum, cycles = carry
        return ~spectrum.valid & jnp.isfinite(spectrum.residuals).all() & (cycles <= restarts)

    zeros = jnp.zeros((operator.size, plan.k), operator.dtype)
    nothing = Spectrum(zeros[0], zeros, zeros[0], jnp.array(False), order)
    return loop(unfinished, cycle, (_start(operator.size, operator.dtype, plan), nothing, jnp.int32(0)))[1]


def may_lack_copies(spectrum: Spectrum, block: int) -> bool:
    """A block finds at most `block` copies of an eigenvalue. If it found that many, there may be more."""
    values, slack = spectrum.values, spectrum.residuals + 1e-5 * jnp.abs(spectrum.values)
    first, last = slice(0, max(len(values) - block + 1, 0)), slice(block - 1, None)
    fills_block = jnp.abs(values[first] - values[last]) <= slack[first] + slack[last]
    # More copies of the last eigenvalue would change nothing.
    return bool((fills_block & (jnp.abs(values[first] - values[-1]) > slack[first] + slack[-1])).any())
