"""Check a user's Optax optimiser, and adapt it to an embedding."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ..core.types import Embedding
from ..errors import JaxsemError, require

Loss = Callable[[Embedding], Array]
# The states in which Optax keeps a schedule's argument. Not all of these classes are public.
SCHEDULE_STATES = ("ScaleByScheduleState", "WrappedScheduleState", "WeightDecaySchedule")


def require_optimizer(value: object) -> None:
    """Refuse anything but an Optax optimiser that has been made."""
    if hasattr(value, "init") and hasattr(value, "update") and not isinstance(value, type):
        return
    name = getattr(value, "__name__", type(value).__name__)
    require(
        not callable(value),
        f"optimizer is the function {name}. Give the optimiser that it makes, as in optax.adam(0.02).",
    )
    raise JaxsemError(f"optimizer must be a name, or an Optax optimiser like optax.adam(0.02); got {name}.")


def has_line_search(memory: optax.OptState) -> bool:
    """Return whether the optimiser keeps the last loss and gradient, and so needs them exactly."""
    return optax.tree.get(memory, "value") is not None


def apply_update(
    optimizer: optax.GradientTransformationExtraArgs,
    embedding: Embedding,
    memory: optax.OptState,
    loss_of: Loss,
    loss: Array,
    gradient: Embedding,
) -> tuple[Embedding, optax.OptState]:
    """Return the embedding and the optimiser's state after one update."""
    # Sophia knows the loss by another name, which a line search would refuse.
    functions = {"value_fn": loss_of} if has_line_search(memory) else {"value_fn": loss_of, "obj_fn": loss_of}
    try:
        updates, new_memory = optimizer.update(
            gradient, memory, embedding, value=loss, grad=gradient, **functions
        )
        embedding = optax.apply_updates(embedding, updates)
    except (AttributeError, TypeError, ValueError) as error:
        raise JaxsemError(
            f"The optimiser cannot update an Embedding ({type(error).__name__}: {error}). Choose one that "
            "takes plain parameters, unlike optax.lookahead, and needs only the loss and its gradient."
        ) from error
    # Optax widens some counters and scalars when float64 is on; a loop must keep its types.
    return embedding, jax.tree.map(_with_dtype_of, new_memory, memory)


def _with_dtype_of(new: Array, old: Array) -> Array:
    return jnp.asarray(new, jnp.result_type(old))


def with_schedules_at(memory: optax.OptState, step: Array) -> optax.OptState:
    """Return the state with its schedules set to `step`. Other counters, such as Adam's, count updates."""

    def is_schedule(node: object) -> bool:
        return type(node).__name__ in SCHEDULE_STATES

    def reset(node: optax.OptState) -> optax.OptState:
        return optax.tree.set(node, count=step) if is_schedule(node) else node

    return jax.tree.map(reset, memory, is_leaf=is_schedule)
