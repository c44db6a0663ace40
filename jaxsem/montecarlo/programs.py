"""The points of a study, the compiled programs that they share, and how many trials each call takes."""

import itertools
import math
import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr
from jax.stages import Compiled, Lowered
from jaxtyping import Array, ArrayLike, PyTree

from ..core.arrays import ceil_div
from ..core.options import Record
from ..errors import require
from ..system.hosts import Arrays
from ..system.machine import device_memory, require_memory, usable_cores
from .identity import first_difference
from .moments import Derivation

MAX_POINTS = 100_000
# Floating-point operations for one call on one device: long enough to hide its overhead, and short enough
# to show progress and to lose little when killed. An accelerator always takes enough to fill its memory.
CPU_CALL_WORK, ACCELERATOR_CALL_WORK = 1.2e11, 1e12
MAX_CPU_TRIALS, MAX_ACCELERATOR_TRIALS = 2**12, 2**15
MEMORY_SHARE = 0.7
# A CPU device vmaps over trials below this work. Larger ones run as fast in turn, or faster.
SMALL_TRIAL_WORK, CPU_VMAP_SIZE = 2.5e6, 16
# Below this work for each CPU device, compiling takes longer than running. Below the second, far longer.
SHORT_RUN_WORK, TINY_RUN_WORK = 1e11, 1e10

DECOMPOSITIONS = ("eigh", "eig", "svd", "qr", "geqrf", "lu", "cholesky", "schur", "triangular_solve")
# An operation on one number takes as long as this many within a product of matrices.
ELEMENT_WORK, DECOMPOSITION_WORK = 20, 30
# A trace does not show how often a while loop turns, nor which arrays are held at once.
ASSUMED_TURNS, ASSUMED_ARRAYS = 100, 8


def use_all_cores() -> None:
    """Ask for a CPU device a core. It does nothing once JAX has started, or if the user chose a number."""
    has_flag = "host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] <= 0 and not has_flag:
        with suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", usable_cores())


@dataclass(frozen=True)
class CallShape:
    """One call takes `map_steps` on each of `devices`, and a step vmaps over `vmap_size` trials."""

    devices: int
    vmap_size: int
    map_steps: int
    is_short_run: bool = False
    is_tiny_run: bool = False

    @property
    def trials(self) -> int:
        return self.devices * self.vmap_size * self.map_steps


def realization_key(seed: ArrayLike, realization: ArrayLike) -> Array:
    # Any two words make a Threefry key. Each hash that is spared is a loop less to compile.
    words = jnp.stack([jnp.asarray(word, jnp.uint32) for word in (seed, realization)])
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def abstract_key() -> PyTree:
    return jax.eval_shape(realization_key, 0, 0)


@dataclass(frozen=True, eq=False)
class Traits:
    """What it takes to run a trial.

    Attributes:
        work: roughly, its floating-point operations.
        remedy: what to change when it does not fit in memory.
        is_reusable: its program may serve later studies. A user's code may read values that change.
        on_host: it drives compiled code itself, and is called for one key at a time.
        checks: the outputs that say whether it can be trusted, each with the cause to report if not.
        disagreement: given a stored trial and the same one computed again, the name of an array that differs
            by more than round-off, if there is one.
        revised: the arrays whose values depend on the `revision` of a point.
        derive: what a summary keeps of each realization's means, beside those. It must be hashable.
    """

    bytes: int
    work: float
    x64: bool
    remedy: str = ""
    is_reusable: bool = False
    on_host: bool = False
    checks: Mapping[str, str] = field(default_factory=dict)
    disagreement: Callable[[Arrays, Arrays], str | None] = first_difference
    revised: tuple[str, ...] = ()
    derive: Derivation | None = None


class PointTrial(Protocol):
    """A pytree, whose arrays are traced and whose other leaves are static."""

    def __call__(self, key: Array, noise_seed: ArrayLike, is_brief: bool) -> dict[str, Array]:
        """`is_brief` says that so few trials are to run that compiling quickly matters most."""

    def traits(self) -> Traits: ...


@dataclass(frozen=True)
class Point:
    """The trial `at` one value of each axis.

    `revision` goes up whenever the same trials come to give other numbers. Those of another are not resumed.
    """

    at: Record
    trial: PointTrial
    revision: int = 0


def places_of(axes: Mapping[str, Sequence[object]]) -> Iterator[Record]:
    """Each combination of one value from each axis."""
    require(math.prod(map(len, axes.values())) <= MAX_POINTS, f"A study has at most {MAX_POINTS:,} points.")
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def structure_of(tree: PyTree) -> Hashable:
    """All but the values of its arrays. Trials of one structure share a program."""
    leaves, outline = jax.tree.flatten(tree)
    return (outline, tuple((x.shape, x.dtype) if eqx.is_array(x) else (type(x), x) for x in leaves))  # type: ignore[return-value]


def one_of_each(points: list[Point]) -> list[PointTrial]:
    """A trial for each program."""
    return list({structure_of(point.trial): point.trial for point in points}.values())


class Program:
    """The static part of a trial, and its executables once they are made."""

    def __init__(self, trial: PointTrial) -> None:
        self.static, self.traits = eqx.filter(trial, eqx.is_array, inverse=True), trial.traits()
        self.lowered: dict[CallShape, Lowered] = {}
        self.compiled: dict[CallShape, Compiled] = {}

    def __call__(
        self, traced: PyTree, realization: ArrayLike, noise_seed: ArrayLike, is_brief: bool = False
    ) -> dict[str, Array]:
        """`traced` is the seed, and the arrays of a point's trial."""
        seed, arrays = traced
        return eqx.combine(arrays, self.static)(realization_key(seed, realization), noise_seed, is_brief)


def choose_shape(
    traits: Traits, trials: int, points: int, memory: float | None, chunk_size: int | None
) -> CallShape:
    """For `trials` at each of the `points` that share a program."""
    if traits.on_host:
        return CallShape(1, 1, 1)
    devices = jax.local_devices()
    is_cpu = devices[0].platform == "cpu"
    available = memory or min(map(device_memory, devices))
    require_memory(traits.bytes, "One trial", traits.remedy, available)
    at_once = max(int((memory or MEMORY_SHARE * available) // traits.bytes), 1)
    used = min(len(devices), trials, at_once if is_cpu else trials)
    work = traits.work * trials * points / used if is_cpu else np.inf
    if is_cpu:
        gains = traits.work < SMALL_TRIAL_WORK and trials >= 4 * CPU_VMAP_SIZE * used
        vmap_size = min(CPU_VMAP_SIZE, at_once // used) if gains else 1
        most = int(np.clip(CPU_CALL_WORK // traits.work, 1, MAX_CPU_TRIALS))
    else:
        vmap_size = at_once
        most = min(max(int(ACCELERATOR_CALL_WORK // traits.work), vmap_size), MAX_ACCELERATOR_TRIALS)
    # Calls of an even size waste least on padding.
    each = chunk_size or ceil_div(trials, used * ceil_div(trials, used * most))
    map_steps = ceil_div(each, min(vmap_size, each))
    return CallShape(used, ceil_div(each, map_steps), map_steps, work < SHORT_RUN_WORK, work < TINY_RUN_WORK)


def traced_cost(program: Jaxpr) -> tuple[float, int]:
    """Very roughly, the floating-point operations of unknown code, and the numbers that it holds at once."""
    work, cells = 1.0, 1
    for equation in program.eqns:
        sizes = [getattr(each.aval, "size", 1) for each in (*equation.invars, *equation.outvars)]
        parts = [each for each in jax.tree.leaves(equation.params) if isinstance(each, Jaxpr | ClosedJaxpr)]
        inner = [traced_cost(getattr(each, "jaxpr", each)) for each in parts]  # type: ignore[arg-type]
        name, largest = equation.primitive.name, max(sizes, default=1)
        if inner:
            turns = ASSUMED_TURNS if name == "while" else equation.params.get("length", 1)
            work += turns * sum(each for each, _ in inner)
        elif name == "dot_general":
            work += 2 * math.sqrt(math.prod(sizes))
        else:
            work += DECOMPOSITION_WORK * largest**1.5 if name in DECOMPOSITIONS else ELEMENT_WORK * largest
        cells = max(cells, ASSUMED_ARRAYS * largest, *(each for _, each in inner))
    return work, cells
