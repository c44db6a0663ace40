"""Vectors that are too long or too short for float32, to which JAX would round them."""

from contextlib import suppress
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Numbers
from ..core.types import Embedding
from ..errors import require

# float32 reaches 1e±38. The margin leaves room for a vector's smaller coordinates, and for sums.
FLOAT32_REACH = 1e30
# float64 must hold the fourth powers that comparing two sets takes.
FLOAT64_REACH = 1e70


def fits_float32(vectors: np.ndarray) -> bool:
    """Whether each vector keeps its direction in float32. NaN and infinity are left to other checks."""
    if vectors.dtype != np.float64:
        return True
    sizes = np.abs(vectors).max(-1, initial=0)
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return bool(((sizes > 1 / FLOAT32_REACH) & (sizes < FLOAT32_REACH)).all())


def embedding_of(vectors: Numbers, **others: ArrayLike) -> Embedding:
    """An embedding in JAX's precision, or in NumPy's float64 if float32 would lose its vectors."""

    def built() -> Embedding:
        return Embedding(vectors, **{name: jnp.asarray(part) for name, part in others.items()})

    if isinstance(vectors, list | tuple):
        with suppress(ValueError):  # `Embedding` names the fault of ragged rows.
            vectors = np.array(vectors)
    if not isinstance(vectors, np.ndarray) or vectors.ndim != 2 or fits_float32(vectors):
        return built()
    largest = np.abs(vectors[np.isfinite(vectors)]).max()
    require(
        1 / FLOAT64_REACH < largest < FLOAT64_REACH,
        f"The vectors' largest coordinate must lie between {1 / FLOAT64_REACH:g} and {FLOAT64_REACH:g} in "
        f"size; got {largest:g}. Multiply them all by one factor.",
    )
    with jax.enable_x64(True):
        return cast(Embedding, jax.device_get(built()))
