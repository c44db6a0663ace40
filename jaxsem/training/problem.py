"""Compute the scores of an embedding, and the loss of an objective over all pairs of words."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import PyTree

from ..core.arrays import matmul
from ..core.types import Embedding
from ..linalg.operator import BlockedMatrix
from .objective import Objective
from .objectives import is_plain_l2


def factors_of(embedding: Embedding, rows: Array | slice) -> tuple[Array, Array]:
    """Return the given words and all contexts, as rows whose products are wᵢ·cⱼ + bᵢ + b′ⱼ."""
    words = embedding.vectors[rows]
    contexts = embedding.vectors if embedding.context is None else embedding.context
    if embedding.bias is not None:
        # Two more columns carry the biases through the product, which saves passes over the block.
        context_bias = embedding.bias if embedding.context_bias is None else embedding.context_bias
        words = jnp.column_stack([words, embedding.bias[rows], jnp.ones_like(words[:, 0])])
        contexts = jnp.column_stack([contexts, jnp.ones_like(context_bias), context_bias])
    return words, contexts


def scores_of(embedding: Embedding, rows: Array) -> Array:
    words, contexts = factors_of(embedding, rows)
    return matmul(words, contexts.T)


@jax.custom_jvp
def _symmetric_scores(vectors: Array) -> Array:
    """Return all inner products of the rows, for a loss that treats (i,j) and (j,i) alike.

    Such a loss cannot tell a change of the scores from its transpose. So its gradient needs only one of the
    two usual products, and the other is several times as slow on a CPU.
    """
    return matmul(vectors, vectors.T)


@_symmetric_scores.defjvp
def _one_sided(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (vectors,) = primals
    # The scores here are a plain product, so that a second derivative gets their true change.
    return matmul(vectors, vectors.T), matmul(2 * tangents[0], vectors.T)


class Problem(eqx.Module):
    """A problem is an objective with its data."""

    objective: Objective
    table: BlockedMatrix
    extras: PyTree

    def block_loss(self, embedding: Embedding, block: Array | int) -> Array:
        rows = self.table.rows(block)
        clipped_rows = jnp.minimum(rows, self.table.size - 1)
        if is_plain_l2(self.objective) and self.table.blocks == 1:
            scores = _symmetric_scores(embedding.vectors)
        else:
            scores = scores_of(embedding, clipped_rows)
        losses = self.objective.losses(scores, self.table.cells(block), clipped_rows, self.extras)
        # On a CPU, XLA hands a plain sum to a library that is slow in float64.
        row_sums = matmul(losses, jnp.ones(losses.shape[1], losses.dtype))
        return jnp.where(rows < self.table.size, row_sums, 0).sum()

    def loss(self, embedding: Embedding) -> Array:
        if self.table.blocks == 1:
            return self.block_loss(embedding, 0)
        # Checkpointing keeps one block's intermediates, where the gradient would keep them all.
        one_block = jax.checkpoint(lambda block: self.block_loss(embedding, block))
        return lax.map(one_block, jnp.arange(self.table.blocks)).sum()

    def gradient(self, embedding: Embedding) -> Embedding:
        return jax.grad(self.loss)(embedding)

    def hessian_times(self, embedding: Embedding, direction: Embedding) -> Embedding:
        return jax.jvp(self.gradient, (embedding,), (direction,))[1]
