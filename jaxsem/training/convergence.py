"""Test whether a fit that stands still has reached a local minimum."""

from typing import TypeAlias

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from ..core.types import Embedding
from ..linalg.lanczos import ritz_pairs
from .balancing import balanced_if_finite
from .conjugate import ConjugateGradient
from .problem import Problem
from .steppers import OnBatches, State, WithOptax

# Lanczos keeps two vectors for each step, so a large embedding gets fewer steps.
FEWEST_STEPS = 4
MOST_STEPS = 96
KEPT_NUMBERS = 2**26
# A weak attribute makes a shallow saddle. At a minimum, float32 gives down to −2e-6 of the largest.
SHALLOWEST_SADDLE = 1e-5
Stepper: TypeAlias = WithOptax | OnBatches | ConjugateGradient


def is_local_minimum(surface: Problem | ConjugateGradient, embedding: Embedding) -> Array:
    """Return whether the gradient vanishes, and a Lanczos run finds no direction that curves down."""
    point, unravel = ravel_pytree(embedding)

    def product(direction: Array) -> Array:
        return ravel_pytree(surface.hessian_times(embedding, unravel(direction)))[0]

    steps = min(max(KEPT_NUMBERS // len(point), FEWEST_STEPS), MOST_STEPS)
    curvatures = ritz_pairs(product, len(point), point.dtype, steps)[0]
    gradient_norm = jnp.linalg.norm(ravel_pytree(surface.gradient(embedding))[0])
    tolerance = float(jnp.finfo(point.dtype).eps) ** 0.5
    is_stationary = gradient_norm <= tolerance * curvatures[-1] * jnp.linalg.norm(point)
    return is_stationary & (curvatures[0] >= -min(tolerance, SHALLOWEST_SADDLE) * curvatures[-1])


def check_convergence(stepper: Stepper, state: State, steps: int) -> State:
    """Mark a paused fit as converged if it is at a minimum. Any other goes on, for at least as long again.

    Small steps prove little: a mode that starts small grows unseen for long, and a low rate moves nothing.
    """
    if isinstance(stepper, OnBatches):  # It never pauses.
        return state
    # LAPACK may never return when it is given NaN, as it would be by a member of a `vmap` that has diverged.
    embedding = jax.tree.map(lambda leaf: jnp.where(state.needs_convergence_check, leaf, 1), state.embedding)
    if embedding.context is not None:
        # Vectors that have drifted out of balance inflate the curvature, beside which any slope looks level.
        embedding = balanced_if_finite(embedding)
    is_minimum = is_local_minimum(stepper, embedding)
    later = jnp.maximum(jnp.minimum(2 * state.step, steps), state.step + 1)
    return state._replace(
        converged=state.converged | (state.needs_convergence_check & is_minimum),
        next_check=jnp.where(state.needs_convergence_check & ~is_minimum, later, state.next_check),
    )
