"""Differentiate a fit through all of its steps."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import PyTree

from .conjugate import ConjugateGradient
from .convergence import Stepper
from .descent import MeasureState, Step, run_traced
from .optimizers import has_line_search
from .steppers import State

LoopResult = tuple[State, PyTree]
LoopParts = tuple[Stepper, Step, MeasureState, State]


def why_no_gradient(stepper: Stepper, state: State, has_stopping_rule: bool) -> str | None:
    """Return the message that refuses a gradient through this fit, or None if it has one."""
    if isinstance(stepper, ConjugateGradient) or has_line_search(state.memory):
        return (
            "A gradient through train needs a first-order optimiser. This one searches for the size of each "
            'step, as "lbfgs" and "cg" do. Give optimizer="sgd" or "adam", and steps.'
        )
    if has_stopping_rule:
        return (
            "A gradient through train needs a fixed number of steps. Drop stop_when and tolerance, and give "
            "steps."
        )
    return None


def run_differentiable(
    stepper: Stepper, step: Step, measure: MeasureState, state: State, record_steps: np.ndarray
) -> LoopResult:
    """Return what `run_traced` does. When it is differentiated, the fit takes all its steps."""
    # A rule of differentiation sees only arguments, and an optimiser holds its learning rate in a closure.
    parts = (
        stepper,
        eqx.filter_closure_convert(step, state),
        eqx.filter_closure_convert(measure, state),
        state,
    )
    return _run(parts, record_steps=tuple(record_steps.tolist()))


@eqx.filter_custom_jvp
def _run(parts: LoopParts, *, record_steps: tuple[int, ...]) -> LoopResult:
    return run_traced(*parts, np.array(record_steps, np.int32))


@_run.def_jvp
def _run_jvp(
    primals: tuple[LoopParts], tangents: tuple[PyTree], *, record_steps: tuple[int, ...]
) -> tuple[LoopResult, LoopResult]:
    def run(parts: LoopParts) -> LoopResult:
        _, step, measure, state = parts
        return _all_steps(step, measure, state, record_steps)

    return eqx.filter_jvp(run, primals, tangents)


def _all_steps(step: Step, measure: MeasureState, state: State, record_steps: tuple[int, ...]) -> LoopResult:
    """Take every step, in loops that can be reversed.

    The steps are cut into segments of at most √steps, which also end where the history is recorded. The
    backward pass keeps the state between segments, and computes one segment at a time again.
    """
    steps = record_steps[-1]
    longest = math.isqrt(steps)
    ends = np.union1d(record_steps, np.arange(longest, steps, longest))
    lengths = np.diff(ends, prepend=0).astype(np.int32)
    is_recorded = np.isin(ends, record_steps)
    no_record = jax.tree.map(jnp.zeros_like, jax.eval_shape(lambda: measure(state))[1])

    @jax.checkpoint
    def step_if(state: State, is_taken: Array) -> tuple[State, None]:
        return lax.cond(is_taken, lambda: step(state), lambda: state), None

    @jax.checkpoint
    def segment(state: State, plan: tuple[Array, Array]) -> LoopResult:
        length, is_recorded = plan
        state, _ = lax.scan(step_if, state, jnp.arange(longest, dtype=jnp.int32) < length)
        return lax.cond(is_recorded, lambda: measure(state), lambda: (state, no_record))

    state, history = lax.scan(segment, state, (lengths, is_recorded))
    return state, jax.tree.map(lambda course: course[np.flatnonzero(is_recorded)], history)
