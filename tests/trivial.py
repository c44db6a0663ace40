"""A trial that costs next to nothing to compile, for the tests of everything around a trial."""

import json
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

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
