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
STEPS = 200


def _by_numpy(rng: np.random.Generator, strengths: np.ndarray) -> np.ndarray:
    """Draw topic sequences at q = 1, with one random number for each attribute of each word."""
    d = len(strengths)
    flip_chance = ((1 - np.sqrt(strengths)) / 2).astype(np.float32)
    flips = rng.random((COUNT, LENGTH, d), np.float32) < flip_chance
    return rng.integers(2**d, size=(COUNT, 1)) ^ (flips @ (1 << np.arange(d)[::-1]))


@jax.jit
def _in_a_loop(key: jax.Array, model: jaxsem.Model) -> jax.Array:
    """Draw a batch at each step of one compiled loop, as a network's training does."""
    draw = partial(jaxsem.draw_sequences, model=model, count=COUNT, length=LENGTH)
    return jax.lax.map(draw, jax.random.split(key, STEPS))


def measure(setup: Setup) -> Iterator[Finding]:
    draw = jax.jit(partial(jaxsem.draw_sequences, count=COUNT, length=LENGTH))
    for d in setup.size([8, 20], [3]):
        strengths = np.linspace(0.8, 0.2, d)
        arguments = jax.random.key(0), jaxsem.BinaryModel(strengths)
        works = [
            partial(draw, *arguments),
            partial(_in_a_loop, *arguments),
            partial(_by_numpy, np.random.default_rng(0), strengths),
        ]
        for work in works:
            work()
        rounds = [[steady_seconds(work) for work in works] for _ in range(setup.size(15, 1))]
        alone, in_loop, by_numpy = np.transpose(rounds)
        yield Finding(f"d = {d}, NumPy, µs", 1e6 * np.median(by_numpy))
        yield Finding(
            "draw_sequences over NumPy, one call from Python", np.median(alone / by_numpy), at_most=1
        )
        yield Finding("The same, within a compiled loop", np.median(in_loop / STEPS / by_numpy), at_most=1)
