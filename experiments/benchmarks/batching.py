"""A trial written from public names, under `vmap` and under `jit` alone."""

from collections.abc import Iterator
from functools import partial

import jax
import numpy as np

import jaxsem

from .harness import Finding, Setup, interleaved

VMAP_SIZE = 16


def trial(d: int, key: jax.Array) -> jax.Array:
    strength_key, noise_key = jax.random.split(key)
    model = jaxsem.BinaryModel(jax.random.uniform(strength_key, (d,)))
    spectrum = jaxsem.eigenpairs(jaxsem.add_noise(noise_key, model.log_ratio(), 0.1))
    return jaxsem.score(spectrum.embedding(), model.questions(), "all").accuracy


def _at(d: int, rounds: int) -> Iterator[Finding]:
    keys = jax.random.split(jax.random.key(0), VMAP_SIZE)
    single = list(keys)
    alone = jax.jit(partial(trial, d))
    batched = jax.jit(jax.vmap(partial(trial, d)))
    gap = np.abs(np.stack([alone(key) for key in single]) - batched(keys))[:, d - 1 :].max()
    yield Finding(f"d = {d}, largest gap in accuracy from K = d", gap, at_most=0.005)
    times = interleaved(
        {"jit": lambda: [alone(key) for key in single], "vmap": lambda: batched(keys)}, rounds
    )
    for name, runs in times.items():
        yield Finding(f"d = {d}, {name}, ms a trial", 1e3 * np.median(runs) / VMAP_SIZE)
    yield Finding(f"d = {d}, vmap over jit", np.median(np.divide(times["vmap"], times["jit"])), at_most=1.3)


def measure(setup: Setup) -> Iterator[Finding]:
    for d in setup.size([5, 7, 8], [2]):
        yield from _at(d, setup.size(31, 1))
