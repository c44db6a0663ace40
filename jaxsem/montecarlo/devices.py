"""This process's devices, and how many trials each takes at once within its memory."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import jax
import numpy as np
from jax.stages import Compiled, Lowered
from jaxtyping import Array, ArrayLike, PyTree

from ..core.arrays import ceil_div
from ..system.hosts import Arrays
from ..system.machine import device_memory, require_memory, usable_cores
from .identity import first_difference
from .moments import Derivation

# Floating-point operations for one call on one device: long enough to hide its overhead, and short enough
# to show progress and to lose little when killed. An accelerator always takes enough to fill its memory.
CPU_CALL_WORK, ACCELERATOR_CALL_WORK = 1.2e11, 1e12
MAX_CPU_TRIALS, MAX_ACCELERATOR_TRIALS = 2**12, 2**15
MEMORY_SHARE = 0.7
# A CPU device vmaps over trials below this work. Larger ones run as fast in turn, or faster.
SMALL_TRIAL_WORK, CPU_LANES = 2.5e6, 16
# Below this work for each CPU device, compiling takes longer than running. Below the second, far longer.
SHORT_RUN_WORK, TINY_RUN_WORK = 1e11, 1e10

TrialFunction = Callable[[PyTree, ArrayLike, ArrayLike], dict[str, Array]]


def use_all_cores() -> None:
    """Ask for a CPU device a core. It does nothing once JAX has started, or if the user chose a number."""
    has_flag = "host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] <= 0 and not has_flag:
        with suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", usable_cores())


@dataclass(frozen=True)
class CallShape:
    """One call runs `rounds` in turn on each of `devices`, and a round vmaps over `lanes` trials."""

    devices: int
    lanes: int
    rounds: int
    is_short_run: bool = False
    is_tiny_run: bool = False

    @property
    def trials(self) -> int:
        return self.devices * self.lanes * self.rounds


@dataclass(eq=False)
class CompiledTrial:
    """A trial's function, what the engine must know of it, and its executables once they are made.

    Attributes:
        function: (traced values, realization, noise seed) → arrays by name. Those in `checks` say whether the
            trial can be trusted, and are not kept.
        work: roughly, the floating-point operations of a trial.
        on_host: the function drives compiled code itself, and is called for one trial at a time.
        checks: the cause to report when each check is False.
        remedy: what to change when a trial does not fit in memory.
        disagreement: given a stored trial and the same one computed again, the name of an array that differs
            by more than round-off, if there is one.
        revised: the arrays whose values depend on the `revision` of a grid point.
        brief_function: a form of `function` for short runs, which compiles sooner and runs more slowly.
        derive: what a summary keeps of each realization's means, beside those. It must be hashable.
    """

    function: TrialFunction
    bytes_per_trial: int
    work: float
    x64: bool
    on_host: bool = False
    checks: Mapping[str, str] = field(default_factory=dict)
    remedy: str = ""
    disagreement: Callable[[Arrays, Arrays], str | None] = first_difference
    revised: tuple[str, ...] = ()
    brief_function: TrialFunction | None = None
    derive: Derivation | None = None
    lowered: dict[CallShape, Lowered] = field(default_factory=dict)
    compiled: dict[CallShape, Compiled] = field(default_factory=dict)


def choose_shape(
    program: CompiledTrial, trials: int, points: int, memory: float | None, chunk_size: int | None
) -> CallShape:
    """For `trials` at each of the `points` that share the program."""
    if program.on_host:
        return CallShape(1, 1, 1)
    devices = jax.local_devices()
    is_cpu = devices[0].platform == "cpu"
    available = memory or min(map(device_memory, devices))
    require_memory(program.bytes_per_trial, "One trial", program.remedy, available)
    at_once = max(int((memory or MEMORY_SHARE * available) // program.bytes_per_trial), 1)
    used = min(len(devices), trials, at_once if is_cpu else trials)
    work = program.work * trials * points / used if is_cpu else np.inf
    if is_cpu:
        gains = program.work < SMALL_TRIAL_WORK and trials >= 4 * CPU_LANES * used
        lanes = min(CPU_LANES, at_once // used) if gains else 1
        most = int(np.clip(CPU_CALL_WORK // program.work, 1, MAX_CPU_TRIALS))
    else:
        lanes = at_once
        most = min(max(int(ACCELERATOR_CALL_WORK // program.work), lanes), MAX_ACCELERATOR_TRIALS)
    # Calls of an even size waste least on padding.
    each = chunk_size or ceil_div(trials, used * ceil_div(trials, used * most))
    rounds = ceil_div(each, min(lanes, each))
    return CallShape(used, ceil_div(each, rounds), rounds, work < SHORT_RUN_WORK, work < TINY_RUN_WORK)


def vectorised(function: TrialFunction, lanes: int) -> TrialFunction:
    """`function` for arrays of realizations and noise seeds, `lanes` at a time."""

    def many(traced: PyTree, realizations: ArrayLike, noise_seeds: ArrayLike) -> dict[str, Array]:
        batch = lanes if lanes > 1 else None
        return jax.lax.map(
            lambda pair: function(traced, *pair), (realizations, noise_seeds), batch_size=batch
        )

    return many
