"""`jaxsem.draw_sequences` against vectorised NumPy, for one batch of a network's training."""

from collections.abc import Iterator
from functools import partial

import jax
import numpy as np

import jaxsem
from jaxsem.system.progress import steady_seconds

from .harness import Finding, Setup

COUNT = 64
LENGTH = 32


def _by_numpy(rng: np.random.Generator, strengths: np.ndarray) -> np.ndarray:
    """Draw topic sequences at q = 1, with one random number for each attribute of each word."""
    d = len(strengths)
    flip_chance = ((1 - np.sqrt(strengths)) / 2).astype(np.float32)
    flips = rng.random((COUNT, LENGTH, d), np.float32) < flip_chance
    return rng.integers(2**d, size=(COUNT, 1)) ^ (flips @ (1 << np.arange(d)[::-1]))


def measure(setup: Setup) -> Iterator[Finding]:
    draw = jax.jit(partial(jaxsem.draw_sequences, count=COUNT, length=LENGTH))
    for d in setup.size([8, 20], [3]):
        strengths = np.linspace(0.8, 0.2, d)
        ours = partial(draw, jax.random.key(0), jaxsem.BinaryModel(strengths))
        theirs = partial(_by_numpy, np.random.default_rng(0), strengths)
        ours()
        rounds = [[steady_seconds(work) for work in (ours, theirs)] for _ in range(setup.size(15, 1))]
        jax_seconds, numpy_seconds = np.transpose(rounds)
        yield Finding(f"d = {d}, draw_sequences, µs", 1e6 * np.median(jax_seconds))
        yield Finding("NumPy, µs", 1e6 * np.median(numpy_seconds))
        yield Finding("The first over the second", np.median(jax_seconds / numpy_seconds), at_most=1)
