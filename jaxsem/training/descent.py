"""The compiled loop of gradient descent, its two kinds of step, and the test that ends it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jax.flatten_util import ravel_pytree
from jax.tree_util import Partial
from jaxtyping import PyTree

from ..core.arrays import matmul, most_of_any_lane
from ..core.types import Embedding
from ..errors import JaxsemError, require
from ..linalg.lanczos import ritz_pairs
from ..linalg.operator import DenseOperator, FullOperator, Table
from ..system.progress import progress_bar
from .balancing import balanced_if_finite
from .objectives import Objective, is_plain_l2
from .optimizers import Loss, apply_update, has_line_search, with_schedules_at

PATIENCE = 5
# Lanczos keeps two vectors for each step, so a large embedding gets fewer steps.
FEWEST_STEPS, MOST_STEPS, KEPT_NUMBERS = 4, 96, 2**26
# A weak attribute makes a shallow saddle. At a minimum, float32 gives down to −2e-6 of the largest.
SHALLOWEST_SADDLE = 1e-5
# Under cg, so many negative modes get a curvature of their own, found with so many products of one vector.
NEGATIVE_MODES, KRYLOV_STEPS = 8, 40
STEP_SIZES = np.append(0, np.geomspace(1e-6, 1e6, 8191))
Carry = tuple[Embedding, optax.OptState]
Optimizer: TypeAlias = optax.GradientTransformationExtraArgs
# The new embedding and memory, and a loss that was met on the way.
Stepped: TypeAlias = tuple[Embedding, PyTree, Array]


def factors_of(embedding: Embedding, rows: Array | slice) -> tuple[Array, Array]:
    """The given words and all contexts, as rows whose products are wᵢ·cⱼ + bᵢ + b′ⱼ."""
    words = embedding.vectors[rows]
    contexts = embedding.vectors if embedding.context is None else embedding.context
    if embedding.bias is not None:
        # Two more columns carry the biases through the product, which saves passes over the block.
        other = embedding.bias if embedding.context_bias is None else embedding.context_bias
        words = jnp.column_stack([words, embedding.bias[rows], jnp.ones_like(words[:, 0])])
        contexts = jnp.column_stack([contexts, jnp.ones_like(other), other])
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
    """An objective with its data."""

    objective: Objective
    table: Table
    extras: PyTree

    def block_loss(self, embedding: Embedding, block: Array | int) -> Array:
        rows = self.table.rows(block)
        inside = jnp.minimum(rows, self.table.size - 1)
        if is_plain_l2(self.objective) and self.table.blocks == 1:
            scores = _symmetric_scores(embedding.vectors)
        else:
            scores = scores_of(embedding, inside)
        losses = self.objective.losses(scores, self.table.cells(block), inside, self.extras)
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


class State(NamedTuple):
    """`calm` counts the steps in a row that have changed nothing to speak of.

    A calm fit pauses to be judged, but not before the step `earliest`. `memory` is the optimiser's own.
    `is_stopped` says that the caller's own condition has ended it.
    """

    embedding: Embedding
    memory: PyTree
    loss: Array
    step: Array
    calm: Array
    earliest: Array
    converged: Array
    is_stopped: Array

    @property
    def is_paused(self) -> Array:
        return (self.calm >= PATIENCE) & (self.step >= self.earliest)

    @property
    def awaits_verdict(self) -> Array:
        return self.is_paused & ~self.converged & ~self.is_stopped & jnp.isfinite(self.loss)

    def goes_on(self, until: Array) -> Array:
        """Return whether it takes another step toward the one numbered `until`."""
        return (self.step < until) & ~self.is_paused & ~self.is_stopped & jnp.isfinite(self.loss)


def _updated(optimizer: Optimizer, state: State, loss_of: Loss, loss: Array, grad: PyTree) -> Stepped:
    embedding, memory = apply_update(optimizer, state.embedding, state.memory, loss_of, loss, grad)
    return embedding, memory, loss.astype(state.loss.dtype)


class OnBatches(eqx.Module):
    """Steps of an Optax optimiser, each on pairs that are drawn for it. `loss` takes a key for those."""

    loss: Partial
    optimizer: Optimizer = eqx.field(static=True)

    def begin(self, start: Embedding) -> tuple[optax.OptState, Array]:
        return self.optimizer.init(start), self.loss(start, jax.random.key(0))

    def step(self, state: State, key: Array) -> Stepped:
        loss_of = partial(self.loss, key=jax.random.fold_in(key, state.step))
        return _updated(self.optimizer, state, loss_of, *jax.value_and_grad(loss_of)(state.embedding))

    def loss_after(self, state: State) -> Array:
        return state.loss


class WithOptax(Problem):
    """Steps of an Optax optimiser. With `schedules_count_steps`, a pass in blocks advances those by one."""

    optimizer: Optimizer = eqx.field(static=True)
    schedules_count_steps: bool = eqx.field(static=True)

    def begin(self, start: Embedding) -> tuple[optax.OptState, Array]:
        return self.optimizer.init(start), self.loss(start)

    def _is_blockwise(self, state: State) -> bool:
        return self.table.blocks > 1 and not has_line_search(state.memory)

    def _from_line_search(self, state: State) -> tuple[Array, Embedding]:
        """The loss and gradient that the last line search ended on. Before the first step there are none.

        Optax's `value_and_grad_from_state` does the same, but under `vmap` it computes both at every step.
        """
        kept = optax.tree.get(state.memory, "value"), optax.tree.get(state.memory, "grad")
        require(
            kept[1] is not None, "The optimiser's line search must keep its gradient: set store_grad=True."
        )
        is_missing = ~jnp.isfinite(kept[0])

        def computed() -> tuple[Array, Embedding]:
            new = jax.value_and_grad(self.loss)(state.embedding)
            return jax.tree.map(lambda new, old: jnp.where(is_missing, new, old).astype(old.dtype), new, kept)

        return lax.cond(most_of_any_lane(is_missing), computed, lambda: kept)

    def _blockwise_step(self, state: State, key: Array) -> Stepped:
        """A pass with one update for each block of rows, in random order."""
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


class Memory(NamedTuple):
    """`image` is TW. `modes` are negative ones, and `depths` their −λ, with one more for all other modes."""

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


class Conjugate(eqx.Module):
    """Conjugate gradients on ‖T − WᵀW‖²/V, with one product of T a step.

    Growing column i towards another mode j has the curvature λᵢ − λⱼ. On text that spans five orders of
    magnitude, from the gap at K to the PMI's large negative mode, and plain descent must step for the
    largest. So each gradient is divided by an estimate of that curvature.
    """

    product: Partial
    squared_norm: Array

    @classmethod
    def of(cls, operator: FullOperator) -> "Conjugate":
        squared_norm = jnp.asarray(operator.squared_norm(), operator.dtype)
        quickest = operator.for_many_products()
        if isinstance(quickest, DenseOperator):
            return cls(Partial(matmul, quickest.matrix), squared_norm)
        return cls(Partial(partial(_on_host, quickest)), squared_norm)

    def gradient(self, embedding: Embedding) -> Embedding:
        """Like `hessian_times`, it leaves out the factor 4/V."""
        vectors = embedding.vectors
        return Embedding(matmul(vectors, matmul(vectors.T, vectors)) - self.product(vectors))

    def hessian_times(self, embedding: Embedding, direction: Embedding) -> Embedding:
        vectors, change = embedding.vectors, direction.vectors
        mixed = matmul(vectors.T, change)
        cubic = matmul(change, matmul(vectors.T, vectors)) + matmul(vectors, mixed + mixed.T)
        return Embedding(cubic - self.product(change))

    def _loss(self, vectors: Array, image: Array) -> Array:
        gained = 2 * (vectors * image).sum() - (matmul(vectors.T, vectors) ** 2).sum()
        return (self.squared_norm - gained) / len(vectors)

    def begin(self, start: Embedding) -> tuple[Memory, Array]:
        vectors = start.vectors
        values, modes = ritz_pairs(
            lambda vector: self.product(vector[:, None])[:, 0], len(vectors), vectors.dtype, KRYLOV_STEPS
        )
        # The floor keeps the scaling finite where T has no negative mode and a column of W vanishes.
        depths = jnp.maximum(-values[: NEGATIVE_MODES + 1], 1e-4 * jnp.abs(values).max())
        image, zeros = self.product(vectors), jnp.zeros_like(vectors)
        memory = Memory(image, zeros, zeros, jnp.zeros((), vectors.dtype), modes[: len(depths) - 1], depths)
        return memory, self._loss(vectors, image)

    def step(self, state: State, key: Array) -> Stepped:
        vectors, memory = state.embedding.vectors, state.memory
        gram = matmul(vectors.T, vectors)
        gradient = matmul(vectors, gram) - memory.image
        powers, axes = jnp.linalg.eigh(gram)
        inverses = 1 / (jnp.maximum(powers, 0)[None] + memory.depths[:, None])
        turned = matmul(gradient, axes)
        along_modes = matmul(memory.modes, turned) * (inverses[:-1] - inverses[-1:])
        scaled = matmul(turned * inverses[-1:] + matmul(memory.modes.T, along_modes), axes.T)

        # Polak and Ribière's share of the last direction.
        slope = (gradient * scaled).sum()
        share = (slope - (gradient * memory.scaled_gradient).sum()) / memory.slope
        direction = jnp.where((memory.slope > 0) & (share > 0), share, 0) * memory.direction - scaled
        image = self.product(direction)

        # Along a line the loss is a quartic, so its least value needs no further product.
        mixed, square = matmul(vectors.T, direction), matmul(direction.T, direction)
        mixed += mixed.T
        quartic = jnp.stack(
            [
                (square**2).sum(),
                2 * (mixed * square).sum(),
                (mixed**2).sum() + 2 * (gram * square).sum() - 2 * (direction * image).sum(),
                4 * (gradient * direction).sum(),
            ]
        )
        sizes = jnp.asarray(STEP_SIZES, vectors.dtype)
        size = sizes[jnp.argmin(sizes * jnp.polyval(quartic, sizes))]
        vectors, image = vectors + size * direction, memory.image + size * image
        memory = Memory(image, direction, scaled, slope, memory.modes, memory.depths)
        return Embedding(vectors), memory, self._loss(vectors, image)

    def loss_after(self, state: State) -> Array:
        return state.loss


Stepper: TypeAlias = WithOptax | OnBatches | Conjugate
# From a state and the number of a step, to the state there and what is recorded of it.
Advance: TypeAlias = Callable[[State, Array], tuple[State, PyTree]]


def descend(stepper: Stepper, state: State, until: Array, tolerance: float, key: Array) -> State:
    """Take steps up to number `until`, or until the fit pauses or the loss stops being finite."""

    def step(state: State) -> State:
        embedding, memory, loss = stepper.step(state, key)
        moved = optax.tree.norm(optax.tree.sub(embedding, state.embedding))
        calm = jnp.where(moved < tolerance * optax.tree.norm(embedding), state.calm + 1, 0)
        loss = jnp.where(jnp.isfinite(moved), loss, jnp.nan)
        return state._replace(embedding=embedding, memory=memory, loss=loss, step=state.step + 1, calm=calm)

    return lax.while_loop(lambda state: state.goes_on(until), step, state)


def is_local_minimum(surface: Problem | Conjugate, embedding: Embedding) -> Array:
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


def _judged(stepper: Stepper, state: State, steps: int) -> State:
    """A paused fit has converged if it is at a minimum. Any other goes on, for at least as long again.

    A mode that starts small grows unseen for long, and a low rate moves nothing, so calm alone proves little.
    """
    if isinstance(stepper, OnBatches):  # It never pauses.
        return state
    # LAPACK may never return when it is given NaN, as it would be by a lane of `vmap` that has diverged.
    embedding = jax.tree.map(lambda leaf: jnp.where(state.awaits_verdict, leaf, 1), state.embedding)
    if embedding.context is not None:
        # Vectors that have drifted out of balance inflate the curvature, beside which any slope looks level.
        embedding = balanced_if_finite(embedding)
    is_minimum = is_local_minimum(stepper, embedding)
    later = jnp.maximum(jnp.minimum(2 * state.step, steps), state.step + 1)
    return state._replace(
        converged=state.converged | (state.awaits_verdict & is_minimum),
        earliest=jnp.where(state.awaits_verdict & ~is_minimum, later, state.earliest),
    )


def run_traced(stepper: Stepper, advance: Advance, state: State, marks: np.ndarray) -> tuple[State, PyTree]:
    """A verdict costs hundreds of steps, so the lanes of `vmap` all run until they pause, and share one."""

    advance = jax.jit(advance)  # It is traced once, for its shapes and for the loop.
    no_record = jax.tree.map(jnp.zeros_like, jax.eval_shape(advance, state, marks[0])[1])

    def to_mark(last: tuple[State, PyTree], mark: Array) -> tuple[tuple[State, PyTree], PyTree]:
        # A fit that stands still repeats its last record, which costs as much as several steps.
        is_new = most_of_any_lane(last[0].goes_on(mark) | (mark == marks[0]))
        state, record = lax.cond(is_new, lambda: advance(last[0], mark), lambda: last)
        return (state, record), record

    def one_round(carry: tuple[State, PyTree, Array]) -> tuple[State, PyTree, Array]:
        before, history, _ = carry
        (paused, _), fresh = lax.scan(to_mark, (before, no_record), jnp.asarray(marks))
        keep_earlier = partial(jax.vmap(jnp.where), marks < before.step)
        state = lax.cond(
            most_of_any_lane(paused.awaits_verdict),
            lambda: _judged(stepper, paused, int(marks[-1])),
            lambda: paused,
        )
        goes_on = paused.awaits_verdict & ~state.converged & (state.step < marks[-1])
        return state, jax.tree.map(keep_earlier, history, fresh), most_of_any_lane(goes_on)

    blank = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (len(marks), *leaf.shape)), no_record)
    return lax.while_loop(lambda carry: carry[2], one_round, (state, blank, jnp.array(True)))[:2]


def run_on_host(
    stepper: Stepper, advance: Advance, state: State, marks: np.ndarray, show: bool, may_diverge: bool
) -> tuple[State, PyTree]:
    require(
        may_diverge or jnp.isfinite(state.loss),
        "The loss is not finite at the start. Check the data, and lower init_scale.",
    )
    records = []
    with progress_bar("Training", int(marks[-1]), show) as report:
        for until, stride in zip(marks, np.diff(marks, prepend=0), strict=True):
            state, record = advance(state, jnp.asarray(until))
            while state.awaits_verdict:
                state = eqx.filter_jit(_judged)(stepper, state, int(marks[-1]))
                state, record = advance(state, jnp.asarray(until))
            if not may_diverge and not jnp.isfinite(state.loss):
                raise JaxsemError(
                    f"The loss became NaN or infinite at step {state.step}: the steps are too large. "
                    "Lower the learning rate."
                )
            records.append(jax.device_get(record))
            report(stride)
    return state, jax.tree.map(lambda *leaves: jnp.asarray(np.stack(leaves)), *records)
