"""Defines what the engine asks of a trial, and the compiled programs that points share."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.stages import Compiled, Lowered
from jaxtyping import Array, ArrayLike, PyTree

from ..core.choices import RunLength
from ..system.hosts import Arrays
from .moments import Derivation
from .user_code import Traces, UserCall

KEPT_PROGRAMS = 32
Structure = tuple[object, ...]


def realization_key(seed: ArrayLike, realization: ArrayLike) -> Array:
    """Return the key whose two words are the seed and the number of the realization."""
    # Any two words make a Threefry key. Each hash that is spared is a loop less to compile.
    words = jnp.stack([jnp.asarray(word, jnp.uint32) for word in (seed, realization)])
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def abstract_key() -> PyTree:
    return jax.eval_shape(realization_key, 0, 0)


class PointTrial(Protocol):
    """Runs the trial at one point. It is a pytree that holds the concrete values of that point."""

    @property
    def x64(self) -> bool:
        """Return whether it runs under `jax.enable_x64`."""

    @property
    def static_floats(self) -> Collection[str]:
        """Return the names of the floats whose values it is known to need."""

    def user_calls(self) -> Mapping[str, UserCall]:
        """Return a call of each of the user's functions, keyed by what messages call it."""

    def record(self, key: Array, noise_seed: ArrayLike, run_length: RunLength) -> Mapping[str, ArrayLike]:
        """Return the arrays to keep, by a method that suits the length of the run."""


@dataclass(frozen=True, eq=False)
class CostEstimate:
    """Says what it takes to run a trial, and to compare it with a stored one.

    Attributes:
        work: roughly, its floating-point operations.
        remedy: what to change when it does not fit in memory.
        tiny_run: fewer trials than this on a CPU device do not repay optimising its program. By default,
            its work decides.
        is_reusable: its compiled program may serve later studies, unless it has code of the user's.
        on_host: it is called with one concrete key at a time.
        host_functions: the user's functions that run on the host, and so have no trace.
        output_shapes: those of its outputs, if they are known before it is lowered or run.
        checks: the outputs that say whether it can be trusted, each with the cause to report if not.
        derive: what a summary keeps of each realization's means, beside those. It must be hashable.
        reproducible: picks from the arrays of some trials those that any device would compute again.
        slack: for the arrays in which round-off can grow, the share of their size by which it may.
        revised: the arrays whose values depend on the `revision` of a point.
    """

    bytes: int
    work: float
    x64: bool
    remedy: str = ""
    tiny_run: float | None = None
    is_reusable: bool = True
    on_host: bool = False
    host_functions: Collection[str] = ()
    output_shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    checks: Mapping[str, str] = field(default_factory=dict)
    derive: Derivation | None = None
    reproducible: Callable[[Arrays], Arrays] = dict
    slack: Mapping[str, float] = field(default_factory=dict)
    revised: Collection[str] = ()


@dataclass(frozen=True)
class CallShape:
    """One call takes up to `map_steps` on each of `devices`, and a step vmaps over `vmap_size` trials.

    Attributes:
        limits_outputs: whether it takes fewer steps if their outputs would be large.
    """

    devices: int
    vmap_size: int
    map_steps: int
    run_length: RunLength = "long"
    limits_outputs: bool = False

    @property
    def trials(self) -> int:
        return self.devices * self.vmap_size * self.map_steps


class Executables(NamedTuple):
    lowered: dict[CallShape, Lowered]
    compiled: dict[CallShape, Compiled]


_kept_executables: dict[Structure, Executables] = {}


def structure_of(tree: PyTree) -> Structure:
    """Return all of a pytree but the values of its arrays. Trials of one structure share a program."""
    leaves, structure = jax.tree.flatten(tree)
    kinds = tuple((leaf.shape, leaf.dtype) if eqx.is_array(leaf) else (type(leaf), leaf) for leaf in leaves)
    return structure, kinds


def _executables_for(structure: Structure) -> Executables:
    """Return those of an earlier study in this process, if it was a recent one."""
    executables = _kept_executables.pop(structure, None) or Executables({}, {})
    _kept_executables[structure] = executables
    if len(_kept_executables) > KEPT_PROGRAMS:
        del _kept_executables[next(iter(_kept_executables))]
    return executables


class Program:
    """Holds the static part of a trial, the `traces` of the user's functions in it, and its executables."""

    def __init__(self, trial: PointTrial, cost: CostEstimate, traces: Traces) -> None:
        self.static = eqx.filter(trial, eqx.is_array, inverse=True)
        self.cost = cost
        self.traces = traces
        # A user's code may read values that change from one study to the next.
        is_reusable = cost.is_reusable and not (traces or cost.on_host)
        executables = _executables_for(structure_of(trial)) if is_reusable else Executables({}, {})
        self.lowered = executables.lowered
        self.compiled = executables.compiled

    @property
    def has_user_code(self) -> bool:
        return bool(self.traces or self.cost.host_functions)

    @property
    def is_opaque(self) -> bool:
        """Return whether a user's function computes something that no trace shows."""
        return bool(self.cost.host_functions) or any(trace.hash is None for trace in self.traces.values())

    def __call__(
        self, inputs: PyTree, realization: ArrayLike, noise_seed: ArrayLike, run_length: RunLength = "long"
    ) -> dict[str, Array]:
        """Run one trial. The `inputs` are the seed, and the arrays of a point's trial."""
        seed, arrays = inputs
        trial = eqx.combine(arrays, self.static)
        return dict(trial.record(realization_key(seed, realization), noise_seed, run_length))
