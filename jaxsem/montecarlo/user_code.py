"""Binds a user's function to one point of a grid, and traces it."""

import pickle
import random
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import equinox as eqx
import jax
import numpy as np
from jax.extend.core import ClosedJaxpr
from jaxtyping import PyTree

from ..errors import require
from .grid import Coordinates, label_of
from .jaxprs import hash_of

KEY_REMEDY = (
    "Make every draw from its key: with jax.random, or on the host with "
    "numpy.random.default_rng(jax.random.key_data(key).tolist())."
)


@dataclass(frozen=True, eq=False)
class Static:
    """Keeps an object whole, so that JAX traces nothing within it. It equals only that very object."""

    value: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def _held(value: object) -> object:
    return value if isinstance(value, str | int | float) else Static(value)


def _released(value: object) -> object:
    return value.value if isinstance(value, Static) else value


class UserFunction(eqx.Module):
    """Holds a user's function, with the `keywords` that it gets from the axes. Only those can be traced."""

    held: Static
    keywords: dict[str, object]

    def __init__(self, function: Callable[..., PyTree], keywords: Coordinates) -> None:
        self.held = Static(function)
        self.keywords = {name: _held(value) for name, value in keywords.items()}

    @property
    def function(self) -> PyTree:
        return self.held.value

    def labels(self) -> dict[str, object]:
        """Return the label of each keyword, or None for one that is traced."""
        return {
            name: None if eqx.is_array(value) else label_of(_released(value))
            for name, value in self.keywords.items()
        }

    def __call__(self, /, *arguments: object, **keywords: object) -> PyTree:
        from_axes = {name: _released(value) for name, value in self.keywords.items()}
        return self.function(*arguments, **keywords, **from_axes)


def user_functions(tree: PyTree) -> list[UserFunction]:
    """Return the user's functions within a pytree."""
    nodes = jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, UserFunction))
    return [node for node in nodes if isinstance(node, UserFunction)]


class UserCall(NamedTuple):
    """Holds a call that shows all that a user's function does. The arrays in its arguments are traced."""

    function: Callable[..., PyTree]
    arguments: tuple[PyTree, ...]


class Trace(NamedTuple):
    """Holds the trace of a `UserCall`.

    Attributes:
        outputs: what the call returns, with a shape and a dtype for each array.
        hash: covers all that it computes and reads. It is None if the function calls back into Python.
        axes: those whose values the function gets.
    """

    jaxpr: ClosedJaxpr
    outputs: PyTree
    hash: str | None
    axes: tuple[str, ...]


Traces = Mapping[str, Trace]


def trace_call(call: UserCall) -> Trace:
    """Trace a call once."""
    # JAX remembers its trace of a function, and would miss that an array which it reads has changed.
    make_jaxpr = eqx.filter_make_jaxpr(lambda function, *arguments: function(*arguments))
    jaxpr, arrays, constants = make_jaxpr(call.function, *call.arguments)
    # The same trace at other static values would prove nothing about these.
    keywords = [item for function in user_functions(call) for item in sorted(function.labels().items())]
    computed = [jaxpr, str(jax.tree.structure(arrays)), jax.tree.leaves(constants), keywords]
    return Trace(
        jaxpr, eqx.combine(arrays, constants), hash_of(computed), tuple(name for name, _ in keywords)
    )


def generator_states() -> bytes:
    """Return the states of the global generators. Code that draws from one unseeded moves it on each time."""
    return pickle.dumps([np.random.get_state(), random.getstate()])


@cache
def _jit_context() -> Callable[[object], AbstractContextManager[object]]:
    """Return a context under each value of which JAX traces its jitted functions anew."""
    return jax.make_user_context()


def traces_of(calls: Mapping[str, UserCall]) -> Traces:
    """Trace each call, and refuse one whose draws do not follow from its key."""
    traces = {}
    for name, call in calls.items():
        before = generator_states()
        traces[name] = trace_call(call)
        after = generator_states()
        # A draw within a jitted function would not be made a second time, unless it is traced anew.
        with nullcontext() if after == before else _jit_context()(object()):
            again = trace_call(call)
        require(
            again.hash == traces[name].hash and generator_states() == after,
            f"Your function for {name} computes something else each time that it is traced. If it draws from "
            f"NumPy's generator, all realizations would share one draw. {KEY_REMEDY}",
        )
    return traces
