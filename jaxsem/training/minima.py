"""Telling a minimum from a saddle or a slope, on which the vectors may stand just as still."""

from typing import Protocol

import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from ..core.spectrum import Embedding
from ..linalg.krylov import ritz_pairs

# Lanczos keeps two vectors for each step, so a large embedding gets fewer steps.
FEWEST_STEPS, MOST_STEPS, KEPT_NUMBERS = 4, 96, 2**26
# A weak attribute makes a shallow saddle. At a minimum, float32 gives down to −2e-6 of the largest.
SHALLOWEST_SADDLE = 1e-5


class Surface(Protocol):
    """A loss, known by its derivatives."""

    def gradient(self, embedding: Embedding) -> Embedding: ...

    def hessian_times(self, embedding: Embedding, direction: Embedding) -> Embedding: ...


def is_local_minimum(surface: Surface, embedding: Embedding) -> Array:
    """Whether the gradient vanishes, and a Lanczos run finds no direction that curves down."""
    point, unravel = ravel_pytree(embedding)

    def product(direction: Array) -> Array:
        return ravel_pytree(surface.hessian_times(embedding, unravel(direction)))[0]

    steps = min(max(KEPT_NUMBERS // len(point), FEWEST_STEPS), MOST_STEPS)
    curvatures = ritz_pairs(product, len(point), point.dtype, steps)[0]
    slope = jnp.linalg.norm(ravel_pytree(surface.gradient(embedding))[0])
    slack = float(jnp.finfo(point.dtype).eps) ** 0.5
    is_level = slope <= slack * curvatures[-1] * jnp.linalg.norm(point)
    return is_level & (curvatures[0] >= -min(slack, SHALLOWEST_SADDLE) * curvatures[-1])
