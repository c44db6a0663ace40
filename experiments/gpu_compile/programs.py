"""The programs that users run, lowered for an H100 just as jaxsem would lower them on one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import jax
import numpy as np
from jax.experimental import topologies
from jax.stages import Lowered

import jaxsem
from jaxsem.montecarlo.runner import Runner

CARD = Path(__file__).with_name("h100.txtpb")
# JAX takes three quarters of the card's memory.
MEMORY = int(0.75 * 85e9)
LONG_RUN = 10**6
SCORED_TRIALS = 2048
SCORED_DIMS = 128


class Program(NamedTuple):
    """A lowered program.

    Attributes:
        trials: how many it computes at once.
        estimate: the bytes that jaxsem sets aside for it.
    """

    lowered: Lowered
    trials: int
    estimate: int


class Planned(Exception):
    """Ends a study once its programs are lowered."""


@contextmanager
def on_h100() -> Iterator[None]:
    """Make jaxsem plan for the card. What it computes outside its programs still runs on the CPU."""
    card = topologies.get_topology_desc("h100", "cuda", target_config=CARD.read_text(), topology="1x1x1")
    with (
        mock.patch("jax.default_backend", lambda: "gpu"),
        mock.patch("jax.local_devices", lambda: card.devices),
        mock.patch.object(type(card.devices[0]), "memory_stats", lambda _: {"bytes_limit": MEMORY}),
    ):
        yield


def of_study(command: Callable[..., object], **options: object) -> Program:
    """Return the one program of a study."""
    with mock.patch.object(Runner, "run", autospec=True, side_effect=Planned) as run, suppress(Planned):
        command(progress=False, **options)
    (executor,) = run.call_args.args[0].executors.values()
    vmap_size = executor.shape.vmap_size
    return Program(executor.lower(), vmap_size, vmap_size * executor.cost.bytes)


def _on_card(*shape: int) -> jax.ShapeDtypeStruct:
    sharding = jax.sharding.SingleDeviceSharding(jax.local_devices()[0])
    return jax.ShapeDtypeStruct(shape, np.float32, sharding=sharding)


def scorer() -> Program:
    """Return the scorer alone at d = 8, on as many dimensions as noise leaves positive."""
    questions = jaxsem.BinaryModel([0.5] * 8).questions()
    score = jax.vmap(lambda vectors: jaxsem.score(vectors, questions, "all").correct)
    return Program(jax.jit(score).lower(_on_card(SCORED_TRIALS, 2**8, SCORED_DIMS)), SCORED_TRIALS, MEMORY)


def large_vocabulary() -> Program:
    """Return the scoring of 100,000 words, on as many questions about as few words as Google's set has."""
    rows = np.random.default_rng(0).integers(900, size=(19_544, 4))
    questions = jaxsem.Questions(rows[:, :3], rows[:, 3])
    score = jax.jit(lambda vectors: jaxsem.score(vectors, questions, [100, 300], "cosadd").correct)
    return Program(score.lower(_on_card(100_000, 300)), 1, MEMORY)


sweep = partial(of_study, jaxsem.sweep, target="pmi", noise=0.1, realizations=LONG_RUN, summary_only=True)
PROGRAMS: dict[str, Callable[[], Program]] = {
    "scorer": scorer,
    "sweep-6": partial(sweep, attributes=6),
    "sweep-8": partial(sweep, attributes=8),
    "sweep-10": partial(sweep, attributes=10),
    "banded": partial(sweep, attributes=20, noise=8, dims="20,64", questions_sample=2000, solver="banded"),
    "drawn-pairs": partial(sweep, attributes=8, noise=0, pairs=1e6),
    "compare": partial(of_study, jaxsem.compare, realizations=1000),
    "drawn-batches": partial(of_study, jaxsem.compare, attributes=6, method="sgns", batch=1024, dims=8),
    "large-vocabulary": large_vocabulary,
}
