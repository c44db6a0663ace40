"""Every eigenpair, from the dense matrix."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from ...core.arrays import matmul, rank_tolerance
from ...core.batching import in_turn_on_cpu
from ...core.choices import Order
from ...core.spectrum import Spectrum, direct_spectrum, leading
from ...errors import require
from ..operator import FullOperator
from .base import Solver

ALWAYS_DENSE = 2048
# A sweep on a CPU may vmap over small models only if that hands LAPACK no batch.
NEVER_BATCHED = 128
# A little above these sizes, the 32-bit size of the workspace overflows in LAPACK and in cuSOLVER
# (jax #23410).
MAX_DENSE, MAX_DENSE_ON_GPU = 32_000, 24_000


def most_words() -> int:
    return MAX_DENSE_ON_GPU if jax.default_backend() == "gpu" else MAX_DENSE


def _plain_eigh(matrix: Array) -> tuple[Array, Array]:
    values, vectors = jnp.linalg.eigh(matrix, symmetrize_input=False)
    return values, vectors


def dense_eigh(matrix: Array) -> tuple[Array, Array]:
    """All eigenvalues, ascending, and their vectors. It reads the lower triangle."""
    # Batched CPU eigh is reported to crash these versions on hosts with 128 cores or more (jax #39292).
    may_crash = (0, 10, 0) <= jax.__version_info__ <= (0, 11, 0)
    return (in_turn_on_cpu(_plain_eigh) if may_crash or len(matrix) <= NEVER_BATCHED else _plain_eigh)(matrix)


def eigh_tangents(values: Array, vectors: Array, change: Array, keeps_products: bool) -> tuple[Array, Array]:
    """How eigenpairs follow a change of their matrix. It is finite where eigenvalues are equal.

    There single vectors have no derivative, and the basis of their band is held fixed. With `keeps_products`
    it is sheared instead, which makes the derivative of an embedding's inner products exact.
    """
    change = matmul(vectors.T, matmul(change, vectors))
    gaps, least = values[None] - values[:, None], rank_tolerance(values.dtype) * jnp.abs(values).max()
    if keeps_products:
        shears = jnp.where(jnp.eye(len(values), dtype=bool), 0, values[None] + values[:, None])
        gaps = jnp.where(jnp.abs(gaps) > least, gaps, shears)
    is_apart = jnp.abs(gaps) > least
    return jnp.diagonal(change), matmul(
        vectors, jnp.where(is_apart, change / jnp.where(is_apart, gaps, 1), 0)
    )


@jax.custom_jvp
def _embedding_eigh(matrix: Array) -> tuple[Array, Array]:
    return dense_eigh(matrix)


@_embedding_eigh.defjvp
def _embedding_eigh_jvp(
    primals: tuple[Array], tangents: tuple[Array]
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    pairs = _embedding_eigh(*primals)
    return pairs, eigh_tangents(*pairs, *tangents, keeps_products=True)


@partial(jax.jit, static_argnums=(1, 2))
def _dense_spectrum(matrix: Array, k: int, order: Order) -> Spectrum:
    every_value, vectors = _embedding_eigh(matrix)
    values, chosen = leading(every_value, k, order)
    return direct_spectrum(
        jnp.where(jnp.isfinite(every_value).all(), values, jnp.nan), vectors[:, chosen], order
    )


class Eigh(Solver):
    is_iterative = False

    def check(self, size: int, k: int) -> None:
        require(
            size <= most_words(),
            f"Dense eigh takes at most {most_words():,} words on this device; got {size:,}. "
            "Use the solver auto, and fewer dimensions.",
        )

    def prefers(self, size: int, k: int) -> bool:
        return size <= ALWAYS_DENSE or (8 * k > size and size <= most_words())

    def cells(self, size: int, k: int, is_traced: bool) -> int:
        return 4 * size**2

    def solve(self, operator: FullOperator, k: int, order: Order, tolerance: float) -> Spectrum:
        self.check(operator.size, k)
        return _dense_spectrum(operator.dense(), k, order)


SOLVER = Eigh()
