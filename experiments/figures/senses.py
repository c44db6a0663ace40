"""Is a word with two senses a weighted sum of them, as Arora et al. (2018) hold?"""

from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

import jaxsem

from ..run import Run
from ..style import THEORY, Made, panels

OUTPUTS = ("cosine", "chance_cosine", "rarer_share", "rarer_weight", "commoner_weight")


def _fit(parts: jax.Array, vector: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the weights of the sum of `parts` that is nearest to `vector`, and its cosine with it."""
    weights = jnp.linalg.lstsq(parts.T, vector)[0]
    return weights, jnp.linalg.norm(weights @ parts) / jnp.linalg.norm(vector)


def _rotated_onto(vectors: jax.Array, goal: jax.Array, rows: jax.Array) -> jax.Array:
    """Rotate the vectors so that those in `rows` come nearest to the same rows of `goal`."""
    left, _, right = jnp.linalg.svd(vectors[rows].T @ goal[rows])
    return vectors @ left @ right


def _trial(key: jax.Array, d: int) -> dict[str, jax.Array]:
    """Merge a fifth of a model's words in pairs, and fit each merged word to its two senses."""
    strength_key, rank_key, merge_key, chance_key = jax.random.split(key, 4)
    model = jaxsem.BinaryModel(jaxsem.NormalPrior(0.5, 0.1)(strength_key, d))
    uneven = jaxsem.ZipfModel(model, 1.0, key=rank_key)
    merged = jaxsem.MergedModel(uneven, 0.2, key=merge_key)
    apart = model.spectrum("pmi", d).embedding().vectors
    together = jaxsem.eigenpairs(merged.log_ratio(), d).embedding().vectors

    pair_count = model.size - merged.size
    is_single = merged.senses[:, 0] == merged.senses[:, 1]
    joined = jnp.flatnonzero(~is_single, size=pair_count)
    single = jnp.flatnonzero(is_single, size=merged.size - pair_count)
    together = _rotated_onto(together, apart[merged.senses[:, 0]], single)

    def fit_word(word: jax.Array, key: jax.Array) -> dict[str, jax.Array]:
        senses = merged.senses[word]
        frequencies = uneven.marginals[senses]
        rarer_first = senses[jnp.argsort(frequencies)]
        weights, cosine = _fit(apart[rarer_first], together[word])
        at_random = jax.random.choice(key, model.size, (2,), replace=False)
        _, chance_cosine = _fit(apart[at_random], together[word])
        return {
            "cosine": cosine,
            "chance_cosine": chance_cosine,
            "rarer_share": frequencies.min() / frequencies.sum(),
            "rarer_weight": weights[0],
            "commoner_weight": weights[1],
        }

    return jax.vmap(fit_word)(joined, jax.random.split(chance_key, pair_count))


@cache
def measure(run: Run) -> xr.Dataset:
    """Return the fits of the merged words of each realization, along the axis `pair`."""
    result = jaxsem.monte_carlo(
        partial(_trial, d=run.d),
        realizations=run.size(20, 4),
        axes={name: ["pair"] for name in OUTPUTS},
        progress=False,
    )
    return xr.Dataset(result.data_vars)


def make(run: Run) -> Made:
    data = measure(run).stack(word=["realization", "pair"], create_index=False)
    figure, (fits, weights) = panels(2)
    for name, label in (("cosine", "its two senses"), ("chance_cosine", "two words at random")):
        fits.hist(data[name], np.linspace(0, 1, 51), histtype="step", log=True, linewidth=1.5, label=label)
    fits.set(
        xlabel="cosine with the nearest weighted sum",
        ylabel="merged words",
        title=f"$K = d = {run.d}$, Zipf exponent 1",
    )
    fits.legend(loc="upper left")
    weights.plot(data["rarer_share"], data["rarer_weight"], "o", markersize=2, label="rarer sense")
    weights.plot(1 - data["rarer_share"], data["commoner_weight"], "o", markersize=2, label="commoner sense")
    weights.plot([0, 1], [0, 1], label="weight = share", **THEORY)
    weights.set(xlabel="the sense's share of the word's occurrences", ylabel="its weight in the sum")
    weights.legend()
    return figure, data
