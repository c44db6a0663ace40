"""Finds the eigenpairs of a target, by dense `eigh` or by Lanczos, whichever suits its size."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array

from ..core.arrays import concrete, matmul, rank_tolerance, sequential_on_cpu
from ..core.choices import ORDERS, Order
from ..core.parsing import one_of, positive, whole
from ..core.types import Spectrum, direct_spectrum, leading
from ..errors import JaxsemError, refuse_unused, require
from ..system.machine import device_memory, require_memory
from .lanczos import lanczos_cells, lanczos_spectrum
from .operator import FullOperator, MatrixLike, as_operator

TOLERANCE = 1e-3
ALWAYS_DENSE = 2048
# A sweep on a CPU may vmap over small models only if that hands LAPACK no batch.
NEVER_BATCHED = 128
# A little above these sizes, the 32-bit size of the workspace overflows in LAPACK and in cuSOLVER
# (jax #23410).
MAX_DENSE = 32_000
MAX_DENSE_ON_GPU = 24_000
Eigenpairs: TypeAlias = tuple[Array, Array]
Eigh: TypeAlias = Callable[[Array], Eigenpairs]


def max_dense_words() -> int:
    return MAX_DENSE_ON_GPU if jax.default_backend() == "gpu" else MAX_DENSE


def _plain_eigh(matrix: Array) -> Eigenpairs:
    values, vectors = jnp.linalg.eigh(matrix, symmetrize_input=False)
    return values, vectors


def dense_eigh(matrix: Array) -> Eigenpairs:
    """Return all eigenvalues, ascending, and their vectors. It reads the lower triangle."""
    # Batched CPU eigh is reported to crash these versions on hosts with 128 cores or more (jax #39292).
    may_crash = (0, 10, 0) <= jax.__version_info__ <= (0, 11, 0)
    if may_crash or len(matrix) <= NEVER_BATCHED:
        return sequential_on_cpu(_plain_eigh)(matrix)
    return _plain_eigh(matrix)


def differentiable(eigh: Eigh, keeps_products: bool = False) -> Eigh:
    """Return `eigh` with a derivative that is finite where eigenvalues are equal.

    There single vectors have no derivative, and the basis of their band is held fixed. With `keeps_products`
    it is sheared instead, which makes the derivative of an embedding's inner products exact.
    """
    solve = jax.custom_jvp(eigh)

    @solve.defjvp
    def solve_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Eigenpairs, Eigenpairs]:
        values, vectors = solve(*primals)
        change = matmul(vectors.T, matmul(tangents[0], vectors))
        gaps = values[None] - values[:, None]
        least = rank_tolerance(values.dtype) * jnp.abs(values).max()
        if keeps_products:
            shears = jnp.where(jnp.eye(len(values), dtype=bool), 0, values[None] + values[:, None])
            gaps = jnp.where(jnp.abs(gaps) > least, gaps, shears)
        is_apart = jnp.abs(gaps) > least
        rotation = jnp.where(is_apart, change / jnp.where(is_apart, gaps, 1), 0)
        return (values, vectors), (jnp.diagonal(change), matmul(vectors, rotation))

    return solve


@partial(jax.jit, static_argnums=(1, 2))
def _dense_spectrum(matrix: Array, k: int, order: Order) -> Spectrum:
    # LAPACK and cuSOLVER read by columns, so the transpose is the one that needs no copy.
    all_values, vectors = differentiable(dense_eigh, keeps_products=True)(matrix.T)
    values, chosen = leading(all_values, k, order)
    values = jnp.where(jnp.isfinite(all_values).all(), values, jnp.nan)
    return direct_spectrum(values, vectors[:, chosen], order)


def _check_dense(size: int) -> None:
    require(
        size <= max_dense_words(),
        f"Dense eigh takes at most {max_dense_words():,} words on this device; got {size:,}. "
        "Use the solver auto, and fewer dimensions.",
    )


def _by_eigh(operator: FullOperator, k: int, order: Order, tolerance: float) -> Spectrum:
    _check_dense(operator.size)
    return _dense_spectrum(operator.dense(), k, order)


def _by_lanczos(operator: FullOperator, k: int, order: Order, tolerance: float) -> Spectrum:
    operator = operator.for_many_products()
    return lanczos_spectrum(operator, k, order, tolerance) or _by_eigh(operator, k, order, tolerance)


class Solver(NamedTuple):
    """Describes a way to find the top k eigenpairs.

    Attributes:
        cells: about how many numbers it holds beside the target, from `size`, `k` and `is_traced`.
        is_iterative: whether it stops at a tolerance, and pays for each further eigenpair.
    """

    solve: Callable[[FullOperator, int, Order, float], Spectrum]
    cells: Callable[..., int]
    is_iterative: bool


SOLVERS = {
    "eigh": Solver(_by_eigh, lambda size, k, is_traced: 4 * size**2, is_iterative=False),
    "lanczos": Solver(
        _by_lanczos, lambda size, k, is_traced: lanczos_cells(size, k, is_traced) or 4 * size**2, True
    ),
}


def choose_solver(name: str, size: int, k: int) -> str:
    """Return the solver that `name` stands for on `size` words. It refuses one that cannot take so many."""
    name = one_of("solver", name, ("auto", *SOLVERS))
    if name == "auto":
        dense_is_faster = 8 * k > size and size <= max_dense_words()
        return "eigh" if size <= ALWAYS_DENSE or dense_is_faster else "lanczos"
    if name == "eigh":
        _check_dense(size)
    return name


def eigenpairs(
    target: MatrixLike,
    k: int | None = None,
    *,
    order: Order = "value",
    solver: str = "auto",
    tolerance: float = TOLERANCE,
) -> Spectrum:
    """Find the top eigenpairs of a symmetric matrix or operator.

    If the solver fails or does not converge, this raises an error. Under `jit` or `vmap` it cannot raise, so
    check `valid` on the result.

    Args:
        target: A dense or sparse matrix, the result of `target_matrix`, or any object with `size`, `dtype`,
            `product(block)`, `rows(indices)` and `dense()`.
        k: How many eigenpairs to find. By default, all.
        order: "value" puts the most positive eigenvalues first. "magnitude" ranks them as an SVD does.
        solver: "eigh" solves the dense matrix, "lanczos" iterates for just the top k, and "auto" chooses by
            size.
        tolerance: "lanczos" stops once ‖Tv − λv‖ ≤ tolerance·|λ|, which bounds the error of each λ. The
            default is 0.001.

    Returns:
        A `Spectrum`, whose method `embedding` gives the word vectors.

    Examples:
        >>> import jaxsem
        >>> pmi = jaxsem.BinaryModel([0.6, 0.3]).log_ratio()
        >>> [round(value, 2) for value in jaxsem.eigenpairs(pmi).values.tolist()]
        [2.77, 1.24, 0.0, -1.08]
    """
    operator = as_operator(target)
    size = operator.size
    k = whole("The number of eigenpairs", size if k is None else k, 1, size)
    order = one_of("order", order, ORDERS)
    tolerance = positive("tolerance", tolerance)
    chosen = SOLVERS[choose_solver(solver, size, k)]
    if tolerance != TOLERANCE and solver != "auto" and not chosen.is_iterative:
        refuse_unused("tolerance", f"on the solver {solver}, which is exact")
    require_memory(
        chosen.cells(size, k, is_traced=False) * operator.dtype.itemsize,
        f"Finding {k:,} eigenpairs of {size:,} words",
        "Ask for fewer dimensions or words.",
        device_memory(),
    )
    spectrum = chosen.solve(operator, k, order, tolerance)
    if (valid := concrete(spectrum.valid)) is not None and not valid:
        require(
            jnp.isfinite(spectrum.values).all(), "The eigensolver failed: the target holds NaN or overflows."
        )
        raise JaxsemError(
            f"The eigensolver did not converge: its largest residual is {spectrum.residuals.max():.3g}. "
            "Raise the tolerance, or use the solver eigh."
        )
    return spectrum
