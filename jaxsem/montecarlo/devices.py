"""How many trials each call takes, on which devices."""

import os
from contextlib import suppress

import jax
import numpy as np

from ..core.arrays import ceil_div
from ..system.machine import device_memory, require_memory, usable_cores
from .programs import CallShape, Traits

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
# Below this work for each CPU device, compiling takes longer than running. Below the second, far longer.
SHORT_RUN_WORK = 1e11
TINY_RUN_WORK = 1e10


def use_all_cores() -> None:
    """Ask for a CPU device a core. It does nothing once JAX has started, or if the user chose a number."""
    has_flag = "host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] <= 0 and not has_flag:
        with suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", usable_cores())


def choose_shape(
    traits: Traits, trials: int, points: int, memory: float | None, chunk_size: int | None
) -> CallShape:
    """Return the shape of the calls for `trials` at each of the `points` that share a program."""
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
