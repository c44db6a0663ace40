"""Finds the top K eigenpairs, by block Lanczos with full reorthogonalisation and thick restarts.

Subspace iteration and randomised SVD find the largest magnitudes, and a PMI has many large negative
eigenvalues. Lanczos resolves both ends of the spectrum, so either order can be read off.
"""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike
from threadpoolctl import threadpool_limits

from ..core.arrays import ceil_div, concrete, matmul, power_of_two, rank_tolerance
from ..core.choices import Order
from ..core.types import Spectrum, leading
from .operator import FullOperator

BLOCK = 32
MAX_RESTARTS = 60
MAX_PASSES = 5
Carry = TypeVar("Carry")
Index = Array | int


class LanczosPlan(NamedTuple):
    """Counts the wanted pairs, the vectors added in a step, those kept at a restart, and the most held."""

    k: int
    block: int
    kept: int
    held: int


class LanczosState(NamedTuple):
    """Holds orthonormal rows, the operator's products with them, the next block, and noise of its shape."""

    basis: Array
    images: Array
    upcoming: Array
    noise: Array


def plan_for(size: int, k: int, block: int) -> LanczosPlan | None:
    """Return the sizes of the iteration, or None if the matrix is too small to leave room for it."""
    kept = ceil_div(k + max(k // 4, 8), block)
    wanted = max(2 * kept + 2, kept + 8)
    held = min(wanted, 3 * size // (4 * block))
    return LanczosPlan(k, block, kept * block, held * block) if held >= kept + 2 else None


def _cholesky_orthonormal(block: Array) -> Array:
    """Orthonormalise the columns. This is cheaper than QR, and as good if they are far from parallel."""
    factor = jnp.linalg.cholesky(matmul(block.T, block))
    identity = jnp.eye(len(factor), dtype=block.dtype)
    inverse = jax.scipy.linalg.solve_triangular(factor, identity, lower=True)
    return matmul(block, inverse.T)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _start(size: int, dtype: np.dtype, plan: LanczosPlan) -> LanczosState:
    first, noise = jax.random.uniform(jax.random.key(0), (2, size, plan.block), dtype, -1, 1) / size**0.5
    empty = jnp.zeros((plan.held, size), dtype)
    return LanczosState(empty, empty, _cholesky_orthonormal(first), noise)


@partial(jax.jit, donate_argnums=0)
def _extend(state: LanczosState, image: Array, start: Index, scale: Array) -> LanczosState:
    """Store the upcoming block from row `start`, and make the next one from its `image`."""
    width = image.shape[1]
    image = image / scale
    basis = lax.dynamic_update_slice_in_dim(state.basis, state.upcoming.T, start, 0)
    images = lax.dynamic_update_slice_in_dim(state.images, image.T, start, 0)

    def project_out(block: Array, first: Index, count: int) -> Array:
        rows = lax.dynamic_slice_in_dim(basis, first, count)
        is_filled = first + jnp.arange(count) < start + width
        overlaps = jnp.where(is_filled[None], matmul(rows, block).T, 0)
        return block - matmul(overlaps, rows).T

    # Where the Krylov space runs out, as at low rank, this trace of noise supplies new directions.
    norms = jnp.linalg.norm(image, axis=0, keepdims=True)
    noise = jnp.roll(state.noise, 1, 0)
    block = image / jnp.where(norms > 0, norms, 1) + 16 * jnp.finfo(image.dtype).eps * noise

    def full_pass(carry: tuple[Array, Array, Index]) -> tuple[Array, Array, Index]:
        block, _, passes = carry
        orthonormal, _ = jnp.linalg.qr(block)
        block = project_out(orthonormal, 0, len(basis))
        return block, width - (block**2).sum(), passes + 1

    def needs_pass(carry: tuple[Array, Array, Index]) -> Array:
        _, removed, passes = carry
        return (removed > 0.5) & (passes < MAX_PASSES)

    # As a rule an image overlaps only the last two blocks, and one full pass removes the round-off. After a
    # restart or at low rank that pass removes much more, which leaves round-off of its own for another.
    block = project_out(block, jnp.maximum(start - width, 0), 2 * width)
    first_pass: tuple[Array, Array, Index] = (block, jnp.ones((), block.dtype), 0)
    block, _, _ = lax.while_loop(needs_pass, full_pass, first_pass)
    return LanczosState(basis, images, _cholesky_orthonormal(block), noise)


@partial(jax.jit, static_argnums=(1, 2), donate_argnums=0)
def _restart(
    state: LanczosState, plan: LanczosPlan, order: Order, tolerance: float, scale: Array
) -> tuple[LanczosState, Spectrum]:
    """Return the best pairs within the basis, which then replace its first rows."""
    all_values, rotation = jnp.linalg.eigh(matmul(state.basis, state.images.T))
    values, chosen = leading(all_values, plan.kept, order)
    vectors, products = (matmul(rotation.T[chosen], rows) for rows in (state.basis, state.images))
    residuals = jnp.linalg.norm(products - vectors * values[:, None], axis=1)[: plan.k]
    floor = 4 * rank_tolerance(values.dtype) * jnp.abs(all_values).max()
    converged = (residuals <= tolerance * jnp.abs(values[: plan.k]) + floor).all()
    state = state._replace(
        basis=state.basis.at[: plan.kept].set(vectors), images=state.images.at[: plan.kept].set(products)
    )
    return state, Spectrum(values[: plan.k] * scale, vectors[: plan.k].T, residuals * scale, converged, order)


def lanczos(
    operator: FullOperator, plan: LanczosPlan, order: Order, tolerance: float, scale: Array
) -> Spectrum:
    """Iterate until every ‖Tv − λv‖ ≤ tolerance·|λ|, give or take round-off. `valid` says if it got there.

    It works on T/scale. Unless the operator is traced, the loops around it stay on the host.
    """

    def loop(condition: Callable[[Carry], object], body: Callable[[Carry], Carry], carry: Carry) -> Carry:
        if concrete(scale) is None:
            return lax.while_loop(condition, body, carry)
        while condition(carry):
            carry = body(carry)
        return carry

    def step(carry: tuple[LanczosState, Index]) -> tuple[LanczosState, Index]:
        state, start = carry
        image = operator.product(state.upcoming)
        return _extend(state, image, start, scale), start + plan.block

    def cycle(carry: tuple[LanczosState, Spectrum, Index]) -> tuple[LanczosState, Spectrum, Index]:
        state, _, cycles = carry
        restarts = min(cycles, 1) if isinstance(cycles, int) else jnp.minimum(cycles, 1)
        state, _ = loop(lambda carry: carry[1] < plan.held, step, (state, restarts * plan.kept))
        state, spectrum = _restart(state, plan, order, tolerance, scale)
        return state, spectrum, cycles + 1

    def unfinished(carry: tuple[LanczosState, Spectrum, Index]) -> Array:
        _, spectrum, cycles = carry
        return _needs_more(spectrum) & (cycles <= MAX_RESTARTS)

    zeros = np.zeros((operator.size, plan.k), operator.dtype)
    no_spectrum = jax.device_put(Spectrum(zeros[0], zeros, zeros[0], np.False_, order))  # type: ignore[arg-type]
    first_cycle: tuple[LanczosState, Spectrum, Index] = (
        _start(operator.size, operator.dtype, plan),
        no_spectrum,
        0,
    )
    _, spectrum, _ = loop(unfinished, cycle, first_cycle)
    return spectrum


@jax.jit
def _needs_more(spectrum: Spectrum) -> Array:
    return ~spectrum.valid & jnp.isfinite(spectrum.residuals).all()


def may_lack_copies(spectrum: Spectrum, block: int) -> bool:
    """Return whether a repeated eigenvalue may have more copies, since a block finds at most `block`."""
    values = np.asarray(spectrum.values)
    slack = np.asarray(spectrum.residuals) + 1e-5 * np.abs(values)
    first = slice(0, max(len(values) - block + 1, 0))
    last = slice(block - 1, None)
    fills_block = np.abs(values[first] - values[last]) <= slack[first] + slack[last]
    # More copies of the last eigenvalue would change nothing.
    differs_from_last = np.abs(values[first] - values[-1]) > slack[first] + slack[-1]
    return bool((fills_block & differs_from_last).any())


@jax.jit
def _scale_of(image: Array) -> Array:
    return power_of_two(jnp.abs(image).max())


def lanczos_cells(size: int, k: int, is_traced: bool) -> int | None:
    """Return about how many numbers the iteration holds, or None if the matrix is too small for it."""
    plan = plan_for(size, k, max(k, 8) if is_traced else BLOCK)
    return None if plan is None else 4 * size * (plan.held + plan.kept)


def lanczos_spectrum(operator: FullOperator, k: int, order: Order, tolerance: float) -> Spectrum | None:
    """Return the top k eigenpairs with all their copies, or None if the matrix is too small to iterate."""
    size = operator.size
    # Norms of a very large or very small matrix would overflow, or vanish and look like convergence.
    probe = np.random.default_rng(0).uniform(-1, 1, (size, 1)) / size**0.5
    scale = _scale_of(operator.product(probe.astype(operator.dtype)))
    is_traced = concrete(scale) is None
    # A block of k finds every copy of a repeated eigenvalue. Traced code cannot look and try again.
    block_sizes = [max(k, 8)] if is_traced else [BLOCK, k]
    for block in block_sizes:
        plan = plan_for(size, k, block)
        if plan is None:
            return None
        # LAPACK has only small jobs here, and its idle threads would spin on the cores that XLA needs.
        with nullcontext() if is_traced else threadpool_limits(1, "blas"):
            spectrum = jax.block_until_ready(lanczos(operator, plan, order, tolerance, scale))
        if block >= k or not spectrum.valid or not may_lack_copies(spectrum, block):
            break
    return spectrum


def ritz_pairs(
    product: Callable[[Array], Array], size: int, dtype: DTypeLike, steps: int
) -> tuple[Array, Array]:
    """Estimate the eigenpairs at both ends of a spectrum, from a fixed number of products.

    The values ascend, and their vectors are rows. If the Krylov space runs out, the remaining pairs are zero.
    """
    steps = min(steps, size)

    def extend(step: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        basis, images, upcoming = carry
        rest = upcoming - matmul(matmul(basis, upcoming), basis)
        rest -= matmul(matmul(basis, rest), basis)
        norm = jnp.linalg.norm(rest)
        round_off = 100 * jnp.finfo(dtype).eps * jnp.linalg.norm(upcoming)
        vector = jnp.where(norm > round_off, rest / norm, 0)
        image = product(vector)
        return basis.at[step].set(vector), images.at[step].set(image), image

    empty = jnp.zeros((steps, size), dtype)
    start = jax.random.normal(jax.random.key(0), (size,), dtype)
    basis, images, _ = lax.fori_loop(0, steps, extend, (empty, empty, start))
    values, rotation = jnp.linalg.eigh(matmul(basis, images.T))
    return values, matmul(rotation.T, basis)
