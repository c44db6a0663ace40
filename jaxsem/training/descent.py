"""The compiled loop of gradient descent."""

from typing import NamedTuple, Protocol, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jaxtyping import PyTree

from ..core.arrays import matmul
from ..core.batching import most_of_any_lane
from ..core.spectrum import Embedding
from ..errors import require
from ..linalg.tables import Table
from .minima import Surface, is_local_minimum
from .objectives import Objective

PATIENCE = 5
Optimizer: TypeAlias = optax.GradientTransformationExtraArgs
Carry = tuple[Embedding, optax.OptState]
Stepped: TypeAlias = tuple[Embedding, PyTree, Array]


def scores_of(embedding: Embedding, rows: Array) -> Array:
    """wᵢ·cⱼ + bᵢ + b′ⱼ for the given rows."""
    words = embedding.vectors[rows]
    contexts = embedding.vectors if embedding.context is None else embedding.context
    if embedding.bias is not None:
        # Two more columns carry the biases through the product, which saves passes over the block.
        other = embedding.bias if embedding.context_bias is None else embedding.context_bias
        words = jnp.column_stack([words, embedding.bias[rows], jnp.ones_like(words[:, 0])])
        contexts = jnp.column_stack([contexts, jnp.ones_like(other), other])
    return matmul(words, contexts.T)


class Problem(eqx.Module):
    """An objective with its data."""

    objective: Objective
    table: Table
    extras: PyTree

    def block_loss(self, embedding: Embedding, block: Array | int) -> Array:
        rows = self.table.rows(block)
        inside = jnp.minimum(rows, self.table.size - 1)
        losses = self.objective.losses(
            scores_of(embedding, inside), self.table.cells(block), inside, self.extras
        )
        return jnp.where(rows < self.table.size, losses.sum(1), 0).sum()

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


class State(NamedTuple):
    """`calm` counts the steps in a row that have changed nothing to speak of.

    A calm fit pauses to be `judged`, but not before the step `earliest`.
    """

    embedding: Embedding
    optimizer: PyTree
    loss: Array
    step: Array
    calm: Array
    earliest: Array
    converged: Array

    @property
    def is_paused(self) -> Array:
        return (self.calm >= PATIENCE) & (self.step >= self.earliest)

    @property
    def awaits_verdict(self) -> Array:
        return self.is_paused & ~self.converged & jnp.isfinite(self.loss)


class Stepper(Protocol):
    """A way to descend, as a PyTree that holds its data."""

    @property
    def surface(self) -> Surface:
        """The loss that it descends."""

    def begin(self, start: Embedding) -> tuple[PyTree, Array]:
        """Its memory, and the first loss."""

    def step(self, state: State, key: Array) -> Stepped:
        """The new embedding and memory, and a loss that was met on the way."""

    def loss_after(self, state: State) -> Array:
        """The loss to record."""


def _needs_exact_loss(optimizer_state: optax.OptState) -> bool:
    """Whether the optimiser has a line search, which keeps the last loss and gradient."""
    return optax.tree.get(optimizer_state, "value") is not None


def _norm(tree: Embedding) -> Array:
    return jnp.sqrt(sum((leaf**2).sum() for leaf in jax.tree.leaves(tree)))


def _from_line_search(problem: Problem, state: State) -> tuple[Array, Embedding]:
    """The loss and gradient that the last line search ended on. Before the first step there are none.

    Optax's `value_and_grad_from_state` does the same, but under `vmap` it computes both anew at every step.
    """
    kept = optax.tree.get(state.optimizer, "value"), optax.tree.get(state.optimizer, "grad")
    require(kept[1] is not None, "The optimiser's line search must keep its gradient: set store_grad=True.")
    is_missing = ~jnp.isfinite(kept[0])

    def computed() -> tuple[Array, Embedding]:
        fresh = jax.value_and_grad(problem.loss)(state.embedding)
        return jax.tree.map(lambda new, old: jnp.where(is_missing, new, old).astype(old.dtype), fresh, kept)

    return lax.cond(most_of_any_lane(is_missing), computed, lambda: kept)


def _whole_step(problem: Problem, optimizer: Optimizer, state: State) -> Stepped:
    if _needs_exact_loss(state.optimizer):
        loss, gradient = _from_line_search(problem, state)
    else:
        loss, gradient = jax.value_and_grad(problem.loss)(state.embedding)
    updates, memory = optimizer.update(
        gradient, state.optimizer, state.embedding, value=loss, grad=gradient, value_fn=problem.loss
    )
    # Optax widens some counters and scalars when float64 is on; a loop must keep its types.
    memory = jax.tree.map(lambda new, old: jnp.asarray(new, jnp.result_type(old)), memory, state.optimizer)
    return optax.apply_updates(state.embedding, updates), memory, loss.astype(state.loss.dtype)


def _blockwise_step(problem: Problem, optimizer: Optimizer, state: State, key: Array) -> Stepped:
    """A pass with one update for each block of rows, in random order."""
    blocks = problem.table.blocks

    def update(carry: Carry, block: Array) -> tuple[Carry, Array]:
        embedding, memory = carry
        loss, gradient = jax.value_and_grad(lambda at: blocks * problem.block_loss(at, block))(embedding)
        updates, memory = optimizer.update(gradient, memory, embedding, value=loss)
        return (optax.apply_updates(embedding, updates), memory), loss

    order = jax.random.permutation(jax.random.fold_in(key, state.step), blocks)
    (embedding, memory), losses = lax.scan(update, (state.embedding, state.optimizer), order)
    return embedding, memory, losses.mean()


class WithOptax(eqx.Module):
    problem: Problem
    optimizer: Optimizer = eqx.field(static=True)

    @property
    def surface(self) -> Problem:
        return self.problem

    def _is_blockwise(self, state: State) -> bool:
        return self.problem.table.blocks > 1 and not _needs_exact_loss(state.optimizer)

    def begin(self, start: Embedding) -> tuple[optax.OptState, Array]:
        return self.optimizer.init(start), self.problem.loss(start)

    def step(self, state: State, key: Array) -> Stepped:
        if self._is_blockwise(state):
            return _blockwise_step(self.problem, self.optimizer, state, key)
        return _whole_step(self.problem, self.optimizer, state)

    def loss_after(self, state: State) -> Array:
        return state.loss if self._is_blockwise(state) else self.problem.loss(state.embedding)


def descend(stepper: Stepper, state: State, until: Array, tolerance: float, key: Array) -> State:
    """Take steps up to number `until`, or until the fit pauses or the loss stops being finite."""

    def step(state: State) -> State:
        embedding, memory, loss = stepper.step(state, key)
        moved = _norm(jax.tree.map(jnp.subtract, embedding, state.embedding))
        calm = jnp.where(moved < tolerance * _norm(embedding), state.calm + 1, 0)
        loss = jnp.where(jnp.isfinite(moved), loss, jnp.nan)
        return state._replace(
            embedding=embedding, optimizer=memory, loss=loss, step=state.step + 1, calm=calm
        )

    def unfinished(state: State) -> Array:
        return (state.step < until) & ~state.is_paused & jnp.isfinite(state.loss)

    return lax.while_loop(unfinished, step, state)


def judged(stepper: Stepper, state: State, steps: int) -> State:
    """A paused fit has converged if it is at a minimum. Any other goes on, for at least as long again.

    A mode that starts small grows unseen for long, and a low rate moves nothing, so calm alone proves little.
    """
    # LAPACK may never return when it is given NaN, as it would be by a lane of `vmap` that has diverged.
    embedding = jax.tree.map(lambda leaf: jnp.where(state.awaits_verdict, leaf, 1), state.embedding)
    is_minimum = is_local_minimum(stepper.surface, embedding)
    later = jnp.maximum(jnp.minimum(2 * state.step, steps), state.step + 1)
    return state._replace(
        converged=state.converged | (state.awaits_verdict & is_minimum),
        earliest=jnp.where(state.awaits_verdict & ~is_minimum, later, state.earliest),
    )
