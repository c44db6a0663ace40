"""A trial that costs next to nothing to compile, for the tests of everything around a trial."""

import itertools
import json
from contextlib import contextmanager
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jaxsem

# To tell whether a user's code has changed, a study may compute up to so many of a point's trials again.
REPLAYED = 16

monte_carlo = partial(jaxsem.monte_carlo, progress=False)
merge = partial(jaxsem.merge, progress=False)


def realization_of(key):
    """Return the second word of a key, which is the number of its realization."""
    return jax.random.key_data(key)[1]


def draw(key):
    """Return a number between 1 and 3 that differs from key to key, without compiling a generator."""
    words = jax.random.key_data(key).astype(jnp.float32)
    return 2 + jnp.sin(words[0] / 2 + words[1])


def draws(realizations, seed=0):
    """Return what `draw` gives for the documented keys, from NumPy."""
    return 2 + np.sin(seed / 2 + np.arange(realizations))


def trial(key, scale=1.0):
    return {"y": scale * draw(key)}


class Log:
    """Records which trials are computed. A call with room to spare repeats its last trial."""

    def __init__(self):
        self.entries = []

    def record(self, key, scale=1.0):
        """Note each run of the trial that calls this."""
        jax.debug.callback(self._append, realization_of(key), scale)

    def _append(self, realization, scale):
        self.entries.append((float(scale), int(realization)))

    def trial(self, key, scale=1.0):
        self.record(key, scale)
        return trial(key, scale)

    def take(self, scale=None):
        """Return the sorted realizations that have run, at one scale or at all, and forget them."""
        jax.effects_barrier()
        taken = [realization for at, realization in self.entries if scale in (None, at)]
        self.entries = [entry for entry in self.entries if scale not in (None, entry[0])]
        return sorted(taken)


def without_replays(realizations):
    return [realization for realization in realizations if realization >= REPLAYED]


def assert_same_study(merged, whole):
    """Compare the numbers, their types, and the options that two results record."""
    xr.testing.assert_allclose(merged, whole, atol=1e-5)
    assert {name: values.dtype for name, values in merged.items()} == dict(whole.dtypes)
    assert json.loads(merged.options) == json.loads(whole.options)
    assert merged.attrs.get("vocabulary") == whole.attrs.get("vocabulary")


def in_callback(function):
    """Return a trial that hides a NumPy function of a draw and the point's values from its trace."""

    def hidden(key, **values):
        traced = {name: value for name, value in values.items() if isinstance(value, jax.Array)}

        def on_host(drawn, given):
            arrays = {name: np.asarray(value) for name, value in given.items()}
            return np.float32(function(np.asarray(drawn), **values | arrays))

        shape = jax.ShapeDtypeStruct((), jnp.float32)
        return {"y": jax.pure_callback(on_host, shape, draw(key), traced, vmap_method="sequential")}

    return hidden


def host_draw(key):
    """Return the same number as `draw`, from a concrete key and in float64."""
    seed, realization = jax.random.key_data(key).tolist()
    return draws(realization + 1, seed)[-1]


def as_trial(kind, function):
    """Return a trial whose output y is a function of a draw and the point's values."""
    if kind == "callback":
        return in_callback(function)
    drawn = host_draw if kind == "host" else draw
    return lambda key, **values: {"y": function(drawn(key), **values)}


def study_of(kind, function, grid=None, **options):
    """Run such a function as a trial that is "traced", in a "callback", or on the "host"."""
    if kind == "host":
        options["traced"] = False
    return monte_carlo(as_trial(kind, function), grid, **{"realizations": 6} | options)


def assert_holds(result, function, grid, realizations=6):
    """Compare a result, or a summary, with plain NumPy over the documented keys."""
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    trials = [[function(drawn, **point) for drawn in draws(realizations)] for point in points]
    expected = np.reshape(trials, (*map(len, grid.values()), realizations))
    if "y" in result:
        assert result["y"].shape == expected.shape
        assert_allclose(result["y"], expected, 1e-5)
    else:
        assert_allclose(result["y_mean"], expected.mean(-1), 1e-5)
        assert (result["y_count"] == realizations).all()


def files_in(folder):
    """Return the content of each file below a folder. An empty lock holds nothing."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@contextmanager
def refused(folder, words=None):
    """Expect a refusal that leaves all files below the folder as they were."""
    before = files_in(folder)
    with pytest.raises(jaxsem.JaxsemError, match=words):
        yield
    assert files_in(folder) == before


@contextmanager
def or_refused(folder):
    """Allow a refusal, if it leaves all files below the folder as they were."""
    before = files_in(folder)
    try:
        yield
    except jaxsem.JaxsemError:
        assert files_in(folder) == before
