"""Minimise the plain squared error by preconditioned conjugate gradients."""

from functools import partial
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from ..core.arrays import matmul
from ..core.types import Embedding
from ..linalg.lanczos import ritz_pairs
from ..linalg.operator import DenseOperator, FullOperator
from .steppers import State, Stepped

# So many negative modes get a curvature of their own, found with so many products of one vector.
NEGATIVE_MODES = 8
KRYLOV_STEPS = 40
STEP_SIZES = np.append(0, np.geomspace(1e-6, 1e6, 8191))


class ConjugateGradientState(NamedTuple):
    """This holds what one step passes to the next.

    `image` is TW. `modes` are the negative modes of T, and `depths` their −λ, with one more for all other
    modes.
    """

    image: Array
    direction: Array
    scaled_gradient: Array
    slope: Array
    modes: Array
    depths: Array


def _on_host(operator: FullOperator, block: Array) -> Array:
    return jax.pure_callback(
        operator.product, jax.ShapeDtypeStruct(block.shape, block.dtype), block, vmap_method="sequential"
    )


class ConjugateGradient(eqx.Module):
    """This runs conjugate gradients on ‖T − WWᵀ‖²/V, with one product of T a step.

    Growing column i towards another mode j has the curvature λᵢ − λⱼ. On text that spans five orders of
    magnitude, from the gap at K to the PMI's large negative mode, and plain descent must step for the
    largest. So each gradient is divided by an estimate of that curvature.
    """

    product: Partial
    squared_norm: Array

    @classmethod
    def of(cls, operator: FullOperator) -> "ConjugateGradient":
        squared_norm = jnp.asarray(operator.squared_norm(), operator.dtype)
        quickest = operator.for_many_products()
        if isinstance(quickest, DenseOperator):
            return cls(Partial(matmul, quickest.matrix), squared_norm)
        return cls(Partial(partial(_on_host, quickest)), squared_norm)

    def gradient(self, embedding: Embedding) -> Embedding:
        """Return the gradient. Like `hessian_times`, it leaves out the factor 4/V."""
        vectors = embedding.vectors
        return Embedding(matmul(vectors, matmul(vectors.T, vectors)) - self.product(vectors))

    def hessian_times(self, embedding: Embedding, direction: Embedding) -> Embedding:
        vectors = embedding.vectors
        change = direction.vectors
        mixed = matmul(vectors.T, change)
        cubic = matmul(change, matmul(vectors.T, vectors)) + matmul(vectors, mixed + mixed.T)
        return Embedding(cubic - self.product(change))

    def _loss(self, vectors: Array, image: Array) -> Array:
        gained = 2 * (vectors * image).sum() - (matmul(vectors.T, vectors) ** 2).sum()
        return (self.squared_norm - gained) / len(vectors)

    def begin(self, start: Embedding) -> tuple[ConjugateGradientState, Array]:
        vectors = start.vectors
        values, modes = ritz_pairs(
            lambda vector: self.product(vector[:, None])[:, 0], len(vectors), vectors.dtype, KRYLOV_STEPS
        )
        # The floor keeps the scaling finite where T has no negative mode and a column of W vanishes.
        depths = jnp.maximum(-values[: NEGATIVE_MODES + 1], 1e-4 * jnp.abs(values).max())
        image = self.product(vectors)
        zeros = jnp.zeros_like(vectors)
        memory = ConjugateGradientState(
            image, zeros, zeros, jnp.zeros((), vectors.dtype), modes[: len(depths) - 1], depths
        )
        return memory, self._loss(vectors, image)

    def step(self, state: State, key: Array) -> Stepped:
        vectors = state.embedding.vectors
        memory = state.memory
        gram = matmul(vectors.T, vectors)
        gradient = matmul(vectors, gram) - memory.image
        gram_values, axes = jnp.linalg.eigh(gram)
        inverses = 1 / (jnp.maximum(gram_values, 0)[None] + memory.depths[:, None])
        rotated = matmul(gradient, axes)
        along_modes = matmul(memory.modes, rotated) * (inverses[:-1] - inverses[-1:])
        preconditioned = matmul(rotated * inverses[-1:] + matmul(memory.modes.T, along_modes), axes.T)

        # The rule of Polak and Ribière says how much of the last direction to keep.
        slope = (gradient * preconditioned).sum()
        beta = (slope - (gradient * memory.scaled_gradient).sum()) / memory.slope
        beta = jnp.where((memory.slope > 0) & (beta > 0), beta, 0)
        direction = beta * memory.direction - preconditioned
        image = self.product(direction)

        # Along a line the loss is a quartic, so its least value needs no further product.
        mixed = matmul(vectors.T, direction)
        square = matmul(direction.T, direction)
        mixed += mixed.T
        quartic = jnp.stack(
            [
                (square**2).sum(),
                2 * (mixed * square).sum(),
                (mixed**2).sum() + 2 * (gram * square).sum() - 2 * (direction * image).sum(),
                4 * (gradient * direction).sum(),
            ]
        )
        step_sizes = jnp.asarray(STEP_SIZES, vectors.dtype)
        step_size = step_sizes[jnp.argmin(step_sizes * jnp.polyval(quartic, step_sizes))]
        vectors = vectors + step_size * direction
        image = memory.image + step_size * image
        memory = ConjugateGradientState(image, direction, preconditioned, slope, memory.modes, memory.depths)
        return Embedding(vectors), memory, self._loss(vectors, image)

    def loss_after(self, state: State) -> Array:
        return state.loss
