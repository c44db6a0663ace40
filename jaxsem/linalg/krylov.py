"""A quick look at both ends of a spectrum, from a fixed number of products."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from ..core.arrays import matmul


def ritz_pairs(
    product: Callable[[Array], Array], size: int, dtype: DTypeLike, steps: int
) -> tuple[Array, Array]:
    """Ascending values, and their vectors as rows. They settle first at the ends of the spectrum.

    If the Krylov space runs out, the remaining pairs are zero.
    """
    steps = min(steps, size)

    def extend(step: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        basis, images, upcoming = carry
        rest = upcoming - matmul(matmul(basis, upcoming), basis)
        rest -= matmul(matmul(basis, rest), basis)
        norm = jnp.linalg.norm(rest)
        vector = jnp.where(norm > 100 * jnp.finfo(dtype).eps * jnp.linalg.norm(upcoming), rest / norm, 0)
        image = product(vector)
        return basis.at[step].set(vector), images.at[step].set(image), image

    empty, start = jnp.zeros((steps, size), dtype), jax.random.normal(jax.random.key(0), (size,), dtype)
    basis, images, _ = lax.fori_loop(0, steps, extend, (empty, empty, start))
    values, rotation = jnp.linalg.eigh(matmul(basis, images.T))
    return values, matmul(rotation.T, basis)
