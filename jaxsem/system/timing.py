"""Timing, shared by `jaxsem bench` and the project's benchmarks."""

import statistics
import time
from collections.abc import Callable
from typing import TypeVar

import jax

Result = TypeVar("Result")


def seconds(work: Callable[[], Result]) -> tuple[float, Result]:
    """How long `work` takes, waiting for JAX to finish, and its result."""
    began = time.perf_counter()
    result = jax.block_until_ready(work())
    return time.perf_counter() - began, result


def steady_seconds(work: Callable[[], object], budget: float = 0.2) -> float:
    """The median over as many runs as fit in `budget` seconds, and at least one."""
    times = [seconds(work)[0]]
    while sum(times) < budget and len(times) < 100:
        times.append(seconds(work)[0])
    return statistics.median(times)
