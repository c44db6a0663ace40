"""The test of a concept's shape against chance, beside a plain NumPy loop, and its memory at 2,000 words."""

from collections.abc import Iterator
from functools import partial

import jax
import numpy as np

import jaxsem

from .harness import Finding, Setup, command_cost, interleaved

MODES = 6
REACHES = 128


def numpy_loop(vectors: np.ndarray, shuffles: int) -> np.ndarray:
    """For words on a line. Its kernels are made once, and each shuffle fits the reach and solves one."""
    size = len(vectors)
    rng = np.random.default_rng(0)
    centring = np.eye(size) - 1 / size
    upper = np.triu_indices(size, 1)
    distances = abs(np.arange(size)[:, None] - np.arange(size))
    reaches = np.geomspace(0.5, 30 * (size - 1), REACHES)
    kernels = np.array([centring @ np.exp(-distances / reach) @ centring for reach in reaches])
    cells = kernels[:, *upper] - kernels[:, *upper].mean(1, keepdims=True)
    cells /= cells.std(1, keepdims=True)
    gram = centring @ vectors @ vectors.T @ centring
    modes = np.linalg.eigh(gram)[1][:, -MODES:]
    overlaps = []
    for order in [np.arange(size), *(rng.permutation(size) for _ in range(shuffles))]:
        best = (cells @ gram[np.ix_(order, order)][upper]).argmax()
        overlaps.append(((modes[order].T @ np.linalg.eigh(kernels[best])[1][:, -MODES:]) ** 2).sum() / MODES)
    return np.array(overlaps)


def _line(setup: Setup, size: int) -> tuple[jaxsem.WordVectors, str]:
    walk = np.random.default_rng(0).normal(size=(size, 64)).cumsum(0)
    (path := setup.scratch / f"line{size}.csv").write_text(
        "word,position\n" + "".join(f"w{n},{n}\n" for n in range(size))
    )
    return jaxsem.WordVectors([f"w{n}" for n in range(size)], walk), str(path)


def measure(setup: Setup) -> Iterator[Finding]:
    size, large, shuffles, rounds = setup.size((120, 2000, 1000, 5), (9, 9, 100, 1))
    vectors, concept = _line(setup, size)
    ours = partial(jaxsem.geometry, vectors, concept=concept, shuffles=shuffles, progress=False)
    plain = partial(numpy_loop, np.asarray(vectors.embedding.vectors, np.float64), shuffles)
    gap = abs(ours()["overlap"].sel(modes=MODES).item() - plain()[0])
    yield Finding("Gap to NumPy's overlap", gap, at_most=1e-4)
    times = interleaved(
        {"first": lambda: (jax.clear_caches(), ours()), "again": ours, "NumPy": plain}, rounds
    )
    yield Finding("NumPy, s", np.median(times["NumPy"]))
    for name, title in (("again", "geometry"), ("first", "geometry with compiling")):
        yield Finding(f"{title}, s", np.median(times[name]))
        yield Finding("That over NumPy's", np.median(np.divide(times[name], times["NumPy"])), at_most=1 / 3)

    vectors, concept = _line(setup, large)
    vectors.save(setup.scratch / "line.npz")
    cost = command_cost(
        "geometry --concept", concept, setup.scratch / "line.npz", "--out", setup.scratch / "out"
    )
    yield Finding(f"{large:,} words as a whole command, s", cost.seconds)
    yield Finding("Its peak, GB", cost.gigabytes, at_most=2)
