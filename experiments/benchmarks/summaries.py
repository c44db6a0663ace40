"""Tiny trials with `summary_only`: the host's work for a chunk, by the chunk's size."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

import jaxsem
from jaxsem.system.progress import seconds

from .harness import Finding, Setup


def measure(setup: Setup) -> Iterator[Finding]:
    sizes = setup.size((64, 16_384), (1, 1))
    chunks = setup.size(20, 2)
    host = []
    for size in sizes:
        sweep = partial(
            jaxsem.sweep,
            attributes=setup.size(2, 5),
            target="pmi",
            noise=0.5,
            summary_only=True,
            chunk_size=size,
            progress=False,
        )
        sweep(realizations=2 * size * chunks)
        # The devices compute on other threads. The difference of two runs leaves out the planning.
        spent = []
        for count in (chunks, 6 * chunks):
            began = time.thread_time()
            elapsed, _ = seconds(partial(sweep, realizations=2 * size * count))
            spent.append([time.thread_time() - began, elapsed])
        on_host, in_all = np.diff(spent, axis=0)[0] / (5 * chunks)
        host.append(on_host)
        yield Finding(f"Chunks of {size:,} trials, ms of the host's thread for each", 1e3 * on_host)
        yield Finding("Trials a second", 2 * size / in_all)
    yield Finding(
        f"The host's work with {sizes[1] // sizes[0]} times the trials in a chunk",
        host[1] / host[0],
        at_most=2,
    )
