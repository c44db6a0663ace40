"""Eigenpairs of a target, from the solver that suits its size."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from threadpoolctl import threadpool_limits

from ..core.arrays import concrete
from ..core.errors import one_of, positive, require, whole
from ..core.spectrum import ORDERS, Spectrum, direct_spectrum, leading
from ..system.machine import host_memory, require_memory
from . import lanczos
from .operator import DenseOperator, Operator, SparseOperator
from .targets import as_operator

SOLVERS = ("auto", "eigh", "lanczos")
ALWAYS_DENSE = 2048
MAX_DENSE = 32_000  # LAPACK's 32-bit workspace size overflows a little above this
BLOCK = 32
# Beyond this share of non-zeros, a dense product outruns a sparse one.
DENSE_PRODUCT_FILL = 0.08


@jax.custom_batching.sequential_vmap
def _eigh_one_by_one(matrix: Array) -> tuple[Array, Array]:
    return tuple(jnp.linalg.eigh(matrix, symmetrize_input=False))


def _eigh(matrix: Array) -> Any:
    # Batched CPU eigh is reported to crash these versions on hosts with 128 cores or more (jax #39292).
    if (0, 10, 0) <= jax.__version_info__ <= (0, 11, 0):
        return lax.platform_dependent(
            matrix, cpu=_eigh_one_by_one, default=lambda m: tuple(jnp.linalg.eigh(m))
        )
    return jnp.linalg.eigh(matrix, symmetrize_input=False)


@partial(jax.jit, static_argnums=(1, 2))
def _dense_spectrum(matrix: Array, k: int, order: str) -> Spectrum:
    every_value, vectors = _eigh(matrix)
    values, chosen = leading(every_value, k, order)
    return direct_spectrum(
        jnp.where(jnp.isfinite(every_value).all(), values, jnp.nan), vectors[:, chosen], order
    )


def choose_solver(solver: str, size: int, k: int) -> str:
    solver = one_of("solver", solver, SOLVERS)
    if solver == "auto":
        solver = "eigh" if size <= ALWAYS_DENSE or (8 * k > size and size <= MAX_DENSE) else "lanczos"
    require(
        solver != "eigh" or size <= MAX_DENSE,
        f"Dense eigh takes at most {MAX_DENSE:,} words; got {size:,}. Use --solver auto and fewer --dims.",
    )
    return solver


def solver_cells(solver: str, size: int, k: int, block: int) -> int:
    """About how many numbers the solver holds, beside the target."""
    plan = lanczos.plan_for(size, k, block) if solver == "lanczos" else None
    return 4 * size**2 if plan is None else size * (4 * plan.held + 4 * plan.kept)


def eigenpairs(
    target: Any, k: int | None = None, *, order: str = "value", solver: str = "auto", tolerance: float = 1e-3
) -> Spectrum:
    """The top k eigenpairs of a symmetric matrix, or of an operator from `target_matrix`.

    A solver that fails or does not converge raises an error. Under `jit` or `vmap`, where it cannot,
    check `valid` on the result.

    Args:
        k: by default, all.
        order: "value" for the algebraically largest; "magnitude" to rank as an SVD does.
        solver: "eigh" is dense, "lanczos" iterates for just the top k, and "auto" chooses by size.
        tolerance: "lanczos" stops once ‖Tv − λv‖ ≤ tolerance·|λ|, which bounds the error of each λ.
    """
    operator = as_operator(target)
    size = operator.size
    k = whole("The number of eigenpairs", size if k is None else k, 1, size)
    order, tolerance = one_of("order", order, ORDERS), positive("tolerance", tolerance)
    solver = choose_solver(solver, size, k)
    require_memory(
        solver_cells(solver, size, k, BLOCK) * np.dtype(operator.dtype).itemsize,
        f"Finding {k:,} eigenpairs of {size:,} words",
        "Ask for fewer dimensions or words.",
    )
    spectrum = _iterate(operator, k, order, tolerance) if solver == "lanczos" else None
    if spectrum is None:
        choose_solver("eigh", size, k)
        spectrum = _dense_spectrum(operator.dense(), k, order)
    if (valid := concrete(spectrum.valid)) is not None and not valid:
        require(
            np.isfinite(spectrum.values).all(), "The eigensolver failed: the target holds NaN or overflows."
        )
        require(
            False,
            f"The eigensolver did not converge: its largest residual is {spectrum.residuals.max():.3g}. "
            "Raise the tolerance, or use the solver eigh.",
        )
    return spectrum


def _iterate(operator: Operator, k: int, order: str, tolerance: float) -> Spectrum | None:
    """Lanczos, or None if the matrix leaves it no room."""
    size = operator.size
    if isinstance(operator, SparseOperator):
        fits = size**2 * operator.dtype.itemsize < min(host_memory() / 8, 2e9)
        if fits and operator.offsets.nnz > DENSE_PRODUCT_FILL * size**2:
            operator = DenseOperator(operator.dense())
    # A block of k finds every copy of a repeated eigenvalue. Traced code cannot look and try again.
    is_traced = isinstance(operator, DenseOperator) and isinstance(operator.matrix, jax.core.Tracer)
    for block in (max(k, 8),) if is_traced else (BLOCK, k):
        plan = lanczos.plan_for(size, k, block)
        if plan is None:
            return None
        # LAPACK has only small jobs here, and its idle threads would spin on the cores that XLA needs.
        with nullcontext() if is_traced else threadpool_limits(1, "blas"):
            spectrum = jax.block_until_ready(lanczos.lanczos(operator, plan, order, tolerance))
        if block >= k or not spectrum.valid or not lanczos.may_lack_copies(spectrum, block):
            break
    return spectrum
