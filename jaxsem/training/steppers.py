"""Define the state of a fit, and the steps that an Optax optimiser takes from it."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jaxtyping import PyTree

from ..core.arrays import unvmap_max
from ..core.types import Embedding
from ..errors import require
from .optimizers import Loss, apply_update, has_line_search, with_schedules_at
from .problem import Problem

PATIENCE = 5
DrawnLoss: TypeAlias = Callable[[Embedding, Array], Array]
Carry = tuple[Embedding, optax.OptState]
Optimizer: TypeAlias = optax.GradientTransformationExtraArgs
# The new embedding and memory, and a loss that was met on the way.
Stepped: TypeAlias = tuple[Embedding, PyTree, Array]


class State(NamedTuple):
    """This holds all that a fit carries from one step to the next.

    Attributes:
        memory: the optimiser's own state.
        small_steps: how many steps in a row have hardly moved the vectors. After `PATIENCE` of them, the fit
            pauses for a test of convergence.
        next_check: the first step at which it may pause.
        is_stopped: whether the caller's own condition has ended it.
    """

    embedding: Embedding
    memory: PyTree
    loss: Array
    step: Array
    small_steps: Array
    next_check: Array
    converged: Array
    is_stopped: Array

    @property
    def is_paused(self) -> Array:
        return (self.small_steps >= PATIENCE) & (self.step >= self.next_check)

    @property
    def needs_convergence_check(self) -> Array:
        return self.is_paused & ~self.converged & ~self.is_stopped & jnp.isfinite(self.loss)

    def should_step(self, until: Array) -> Array:
        """Return whether it takes another step toward the one numbered `until`."""
        return (self.step < until) & ~self.is_paused & ~self.is_stopped & jnp.isfinite(self.loss)


def _updated(optimizer: Optimizer, state: State, loss_of: Loss, loss: Array, grad: PyTree) -> Stepped:
    embedding, memory = apply_update(optimizer, state.embedding, state.memory, loss_of, loss, grad)
    return embedding, memory, loss.astype(state.loss.dtype)


class OnBatches(eqx.Module):
    """This takes steps of an Optax optimiser, each on newly drawn pairs. `loss` takes a key for those."""

    loss: DrawnLoss
    optimizer: Optimizer = eqx.field(static=True)

    def begin(self, start: Embedding) -> tuple[optax.OptState, Array]:
        return self.optimizer.init(start), self.loss(start, jax.random.key(0))

    def step(self, state: State, key: Array) -> Stepped:
        def loss_of(embedding: Embedding) -> Array:
            return self.loss(embedding, jax.random.fold_in(key, state.step))

        loss, gradient = jax.value_and_grad(loss_of)(state.embedding)
        return _updated(self.optimizer, state, loss_of, loss, gradient)

    def loss_after(self, state: State) -> Array:
        return state.loss


class WithOptax(Problem):
    """This takes steps of an Optax optimiser on all pairs.

    With `schedules_count_steps`, a pass in blocks advances the optimiser's schedules by one.
    """

    optimizer: Optimizer = eqx.field(static=True)
    schedules_count_steps: bool = eqx.field(static=True)

    def begin(self, start: Embedding) -> tuple[optax.OptState, Array]:
        return self.optimizer.init(start), self.loss(start)

    def _is_blockwise(self, state: State) -> bool:
        return self.table.blocks > 1 and not has_line_search(state.memory)

    def _from_line_search(self, state: State) -> tuple[Array, Embedding]:
        """Return the loss and gradient that the last line search ended on, or compute them at first.

        Optax's `value_and_grad_from_state` does the same, but under `vmap` it computes both at every step.
        """
        stored_loss = optax.tree.get(state.memory, "value")
        stored_gradient = optax.tree.get(state.memory, "grad")
        require(
            stored_gradient is not None,
            "The optimiser's line search must keep its gradient: set store_grad=True.",
        )
        stored = (stored_loss, stored_gradient)
        is_missing = ~jnp.isfinite(stored_loss)

        def computed() -> tuple[Array, Embedding]:
            new = jax.value_and_grad(self.loss)(state.embedding)
            return jax.tree.map(
                lambda new, old: jnp.where(is_missing, new, old).astype(old.dtype), new, stored
            )

        return lax.cond(unvmap_max(is_missing), computed, lambda: stored)

    def _blockwise_step(self, state: State, key: Array) -> Stepped:
        """Make a pass with one update for each block of rows, in random order."""
        blocks = self.table.blocks

        def update(carry: Carry, block: Array) -> tuple[Carry, Array]:
            def loss_of(at: Embedding) -> Array:
                return blocks * self.block_loss(at, block)

            embedding, memory = carry
            if self.schedules_count_steps:
                memory = with_schedules_at(memory, state.step)
            loss, gradient = jax.value_and_grad(loss_of)(embedding)
            return apply_update(self.optimizer, embedding, memory, loss_of, loss, gradient), loss

        order = jax.random.permutation(jax.random.fold_in(key, state.step), blocks)
        (embedding, memory), losses = lax.scan(update, (state.embedding, state.memory), order)
        return embedding, memory, losses.mean()

    def step(self, state: State, key: Array) -> Stepped:
        if self._is_blockwise(state):
            return self._blockwise_step(state, key)
        if has_line_search(state.memory):
            loss, gradient = self._from_line_search(state)
        else:
            loss, gradient = jax.value_and_grad(self.loss)(state.embedding)
        return _updated(self.optimizer, state, self.loss, loss, gradient)

    def loss_after(self, state: State) -> Array:
        return state.loss if self._is_blockwise(state) else self.loss(state.embedding)
