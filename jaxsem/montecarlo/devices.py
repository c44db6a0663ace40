"""Chooses how many trials each call takes, and on which devices."""

import os
from contextlib import suppress

import jax
import numpy as np

from ..core.arrays import ceil_div
from ..core.choices import RunLength
from ..system.machine import device_memory, require_memory, usable_cores
from .programs import CallShape, CostEstimate

# Floating-point operations for one call on one device: long enough to hide its overhead, and short enough
# to show progress and to lose little when killed. An accelerator always takes enough to fill its memory.
CPU_CALL_WORK = 1.2e11
ACCELERATOR_CALL_WORK = 1e12
MAX_CPU_TRIALS = 2**12
MAX_ACCELERATOR_TRIALS = 2**15
MEMORY_SHARE = 0.7
# A CPU device vmaps over trials below this work. Larger ones run as fast in turn, or faster.
SMALL_TRIAL_WORK = 2.5e6
CPU_VMAP_SIZE = 16
# Fewer than so many for each device do not repay the longer compilation, and take calls of the second size.
FEW_TRIALS = 2048
FEW_CPU_TRIALS = 256
# Below this work for each CPU device, compiling takes longer than running. Below the second, far longer.
SHORT_RUN_WORK = 3e11
TINY_RUN_WORK = 1e10


def use_all_cores() -> None:
    """Ask for a CPU device a core. It does nothing once JAX has started, or if the user chose a number."""
    has_flag = "host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] <= 0 and not has_flag:
        with suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", usable_cores())


def choose_shape(
    cost: CostEstimate, trials: int, points: int, memory: float | None, chunk_size: int | None
) -> CallShape:
    """Return the shape of the calls for `trials` at each of the `points` that share a program.

    On a CPU it depends on their number only in a few steps, so that most changes of it compile nothing.
    """
    if cost.on_host:
        return CallShape(1, 1, 1)
    devices = jax.local_devices()
    available = memory or min(map(device_memory, devices))
    require_memory(cost.bytes, "One trial", cost.remedy, available)
    at_once = max(int((memory or MEMORY_SHARE * available) // cost.bytes), 1)
    if devices[0].platform != "cpu":
        used = min(len(devices), trials)
        most = min(max(int(ACCELERATOR_CALL_WORK // cost.work), at_once), MAX_ACCELERATOR_TRIALS)
        # Calls of an even size waste least on padding.
        per_device = chunk_size or ceil_div(trials, used * ceil_div(trials, used * most))
        return CallShape(used, *_steps(per_device, at_once))

    used = min(len(devices), at_once)
    trials_each = trials * points / min(used, trials)
    is_small = cost.work < SMALL_TRIAL_WORK
    gains_by_vmap = is_small and trials_each >= FEW_TRIALS and trials >= CPU_VMAP_SIZE * used
    most = FEW_CPU_TRIALS if is_small and not gains_by_vmap else MAX_CPU_TRIALS
    per_device = chunk_size or int(np.clip(CPU_CALL_WORK // cost.work, 1, most))
    vmap_size, map_steps = _steps(per_device, min(CPU_VMAP_SIZE, at_once // used) if gains_by_vmap else 1)
    return CallShape(used, vmap_size, map_steps, _run_length(cost, trials_each), not chunk_size)


def _run_length(cost: CostEstimate, trials_each: float) -> RunLength:
    if cost.work * trials_each >= SHORT_RUN_WORK:
        return "long"
    tiny_run = TINY_RUN_WORK / cost.work if cost.tiny_run is None else cost.tiny_run
    return "tiny" if trials_each < tiny_run else "short"


def _steps(trials: int, at_once: int) -> tuple[int, int]:
    """Return the size and the number of the fewest even steps that take so many trials."""
    map_steps = ceil_div(trials, min(at_once, trials))
    return ceil_div(trials, map_steps), map_steps
