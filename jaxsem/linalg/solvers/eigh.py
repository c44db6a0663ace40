"""Every eigenpair, from the dense matrix."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from ...core.choices import Order
from ...core.errors import require
from ...core.spectrum import Spectrum, direct_spectrum, leading
from ..operator import FullOperator
from .base import Solver

ALWAYS_DENSE = 2048
MAX_DENSE = 32_000  # LAPACK's 32-bit workspace size overflows a little above this


@jax.custom_batching.sequential_vmap
def _eigh_one_by_one(matrix: Array) -> tuple[Array, Array]:
    return tuple(jnp.linalg.eigh(matrix, symmetrize_input=False))


def _eigh(matrix: Array) -> tuple[Array, Array]:
    # Batched CPU eigh is reported to crash these versions on hosts with 128 cores or more (jax #39292).
    if (0, 10, 0) <= jax.__version_info__ <= (0, 11, 0):
        return lax.platform_dependent(
            matrix, cpu=_eigh_one_by_one, default=lambda m: tuple(jnp.linalg.eigh(m))
        )
    return jnp.linalg.eigh(matrix, symmetrize_input=False)


@partial(jax.jit, static_argnums=(1, 2))
def _dense_spectrum(matrix: Array, k: int, order: Order) -> Spectrum:
    every_value, vectors = _eigh(matrix)
    values, chosen = leading(every_value, k, order)
    return direct_spectrum(
        jnp.where(jnp.isfinite(every_value).all(), values, jnp.nan), vectors[:, chosen], order
    )


class Eigh(Solver):
    is_iterative = False

    def check(self, size: int, k: int) -> None:
        require(
            size <= MAX_DENSE,
            f"Dense eigh takes at most {MAX_DENSE:,} words; got {size:,}. "
            "Use the solver auto, and fewer dimensions.",
        )

    def prefers(self, size: int, k: int) -> bool:
        return size <= ALWAYS_DENSE or (8 * k > size and size <= MAX_DENSE)

    def cells(self, size: int, k: int, is_traced: bool) -> int:
        return 4 * size**2

    def solve(self, operator: FullOperator, k: int, order: Order, tolerance: float) -> Spectrum:
        self.check(operator.size, k)
        return _dense_spectrum(operator.dense(), k, order)


SOLVER = Eigh()
