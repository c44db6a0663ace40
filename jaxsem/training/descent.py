"""Run gradient descent, in a loop that is driven from the host or in one that can be traced."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jaxtyping import PyTree

from ..core.arrays import unvmap_max
from ..core.types import Embedding
from ..errors import JaxsemError, require
from ..system.progress import progress_bar
from .convergence import Stepper, check_convergence
from .steppers import State

Step: TypeAlias = Callable[[State], State]
# From a state to that state with its loss brought up to date, and what is recorded of it.
MeasureState: TypeAlias = Callable[[State], tuple[State, PyTree]]
# The same, after going on to the step of a given number.
TakeSteps: TypeAlias = Callable[[State, Array], tuple[State, PyTree]]


def first_state(stepper: Stepper, start: Embedding) -> State:
    memory, loss = stepper.begin(start)
    zero = jnp.int32(0)
    state = State(start, memory, loss, zero, zero, zero, jnp.array(False), jnp.array(False))
    # A loop must keep its types, so none may be weak.
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), state)


def take_step(stepper: Stepper, tolerance: float, key: Array, state: State) -> State:
    embedding, memory, loss = stepper.step(state, key)
    moved = optax.tree.norm(optax.tree.sub(embedding, state.embedding))
    is_small = moved < tolerance * optax.tree.norm(embedding)
    return state._replace(
        embedding=embedding,
        memory=memory,
        loss=jnp.where(jnp.isfinite(moved) & jnp.isfinite(state.loss), loss, jnp.nan),
        step=state.step + 1,
        small_steps=jnp.where(is_small, state.small_steps + 1, 0),
    )


def advance_to(step: Step, measure: MeasureState, state: State, until: Array) -> tuple[State, PyTree]:
    """Take steps up to number `until`, or until the fit pauses or its loss stops being finite."""
    state = lax.while_loop(lambda state: state.should_step(until), lambda state: step(state), state)
    return measure(state)


def run_traced(
    stepper: Stepper, step: Step, measure: MeasureState, state: State, record_steps: np.ndarray
) -> tuple[State, PyTree]:
    """Return the last state and the history of a fit, under `jit` or `vmap`.

    A test of convergence costs hundreds of steps. So all fits of a `vmap` run until they pause, and are
    tested together. Those that fail go on in another round.
    """
    # Under `jit` it is traced once, for its shapes and for the loop.
    advance = jax.jit(partial(advance_to, step, measure))
    empty_record = jax.tree.map(jnp.zeros_like, jax.eval_shape(advance, state, record_steps[0])[1])
    last_step = int(record_steps[-1])

    def to_record(last: tuple[State, PyTree], until: Array) -> tuple[tuple[State, PyTree], PyTree]:
        # A fit that stands still repeats its last record, which costs as much as several steps.
        is_new = unvmap_max(last[0].should_step(until) | (until == record_steps[0]))
        state, record = lax.cond(is_new, lambda: advance(last[0], until), lambda: last)
        return (state, record), record

    def one_round(carry: tuple[State, PyTree, Array]) -> tuple[State, PyTree, Array]:
        before, history, _ = carry
        (paused, _), new_history = lax.scan(to_record, (before, empty_record), jnp.asarray(record_steps))
        keep_earlier = partial(jax.vmap(jnp.where), record_steps < before.step)
        state = lax.cond(
            unvmap_max(paused.needs_convergence_check),
            lambda: check_convergence(stepper, paused, last_step),
            lambda: paused,
        )
        is_resumed = paused.needs_convergence_check & ~state.converged & (state.step < last_step)
        return state, jax.tree.map(keep_earlier, history, new_history), unvmap_max(is_resumed)

    empty_history = jax.tree.map(
        lambda leaf: jnp.broadcast_to(leaf, (len(record_steps), *leaf.shape)), empty_record
    )
    state, history, _ = lax.while_loop(
        lambda carry: carry[2], one_round, (state, empty_history, jnp.array(True))
    )
    return state, history


def run_on_host(
    stepper: Stepper,
    advance: TakeSteps,
    state: State,
    record_steps: np.ndarray,
    show: bool,
    may_diverge: bool,
) -> tuple[State, PyTree]:
    """Return the last state and the history of a fit, with a progress bar and errors that name a step."""
    require(
        may_diverge or jnp.isfinite(state.loss),
        "The loss is not finite at the start. Check the data, and lower init_scale.",
    )
    records = []
    with progress_bar("Training", int(record_steps[-1]), show) as report:
        for until, stride in zip(record_steps, np.diff(record_steps, prepend=0), strict=True):
            state, record = advance(state, jnp.asarray(until))
            while state.needs_convergence_check:
                state = eqx.filter_jit(check_convergence)(stepper, state, int(record_steps[-1]))
                state, record = advance(state, jnp.asarray(until))
            if not may_diverge and not jnp.isfinite(state.loss):
                raise JaxsemError(
                    f"The loss became NaN or infinite at step {state.step}: the steps are too large. "
                    "Lower the learning rate."
                )
            records.append(jax.device_get(record))
            report(stride)
    return state, jax.tree.map(lambda *leaves: jnp.asarray(np.stack(leaves)), *records)
